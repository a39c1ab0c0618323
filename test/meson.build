# Debian 13 has only the header.
doctest_dep = dependency('doctest', required: not cpp.has_header('doctest/doctest.h'))
# Optimizing a test takes far longer than running it.
test_args = ['-O0']
test_main_lib = static_library('test-main', 'main.cpp', cpp_args: test_args, dependencies: doctest_dep)
test_dep = declare_dependency(
  compile_args: test_args,
  link_with: test_main_lib,
  include_directories: include_directories('.'),
  dependencies: [doctest_dep, weft_dep, threads_dep],
)

subdir('emulator')
subdir('runtime')
subdir('runtime/device')
subdir('include/lang')
subdir('include/io')
subdir('include/interop')
subdir('backends/loop')
subdir('backends/loop/gpu')
subdir('backends/loop/math')
subdir('backends/loop/nest')
subdir('backends/script')
subdir('backends/aot')
subdir('backends/portable')
if has_mlir
  subdir('backends/mlir')
  subdir('backends/driver')
  subdir('backends/cpu')
  subdir('backends/loop/automatic')
  subdir('backends/explain')
  subdir('backends/gradient')
  subdir('backends/weftc')
endif
subdir('random')
subdir('mpi')
subdir('stored')
subdir('host')
subdir('package')
subdir('docs')
