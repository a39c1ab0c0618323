doctest_dep = dependency('doctest')
test_main_lib = static_library('test-main', 'main.cpp', dependencies: doctest_dep)
test_dep = declare_dependency(
  link_with: test_main_lib,
  include_directories: include_directories('.'),
  dependencies: [doctest_dep, weft_dep, threads_dep],
)
