doctest_dep = dependency('doctest')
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
subdir('device')
subdir('front')
subdir('io')
subdir('interop')
subdir('package')
subdir('docs')
subdir('runtime')
subdir('gpu')
subdir('random')
subdir('math')
subdir('mlir')
if has_mlir
  subdir('cpu')
  subdir('aot')
  subdir('insight')
endif
subdir('lower')
subdir('schedule')
subdir('script')
subdir('stored')
subdir('host')
