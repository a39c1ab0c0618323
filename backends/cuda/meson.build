cuda_lib = static_library(
  'weft-cuda',
  'backend.cpp',
  has_cuda ? 'ptx.cpp' : [],
  cpp_args: '-DWEFT_HAS_CUDA=@0@'.format(has_cuda.to_int()),
  kwargs: llvm_settings,
)
