cuda_lib = static_library('weft-cuda', 'ptx.cpp', kwargs: cpu_settings)
