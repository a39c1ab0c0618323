cpu_lib = static_library('weft-cpu', 'backend.cpp', kwargs: llvm_settings)
