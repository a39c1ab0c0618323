# Each program runs the same cases on one backend.
gpu_modules_lib = static_library(
  'gpu-modules',
  'modules.cpp',
  cpp_args: test_args,
  include_directories: runtime_include,
  dependencies: weft_dep,
)
gpu_modules_dep = declare_dependency(link_whole: gpu_modules_lib, dependencies: dependency('dl'))
