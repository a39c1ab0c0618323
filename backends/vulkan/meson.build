vulkan_lib = static_library('weft-vulkan', 'spirv.cpp', kwargs: cpu_settings)
