vulkan_lib = static_library('weft-vulkan', 'spirv.cpp', kwargs: llvm_settings)
