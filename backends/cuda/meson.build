cuda_lib = static_library('weft-cuda', 'ptx.cpp', kwargs: llvm_settings)
