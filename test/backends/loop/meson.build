test(
  'lower',
  executable(
    'lower_test',
    'arith_test.cpp',
    'float_ranges_test.cpp',
    'passes_test.cpp',
    cpp_args: has_mlir ? '-DWEFT_TEST_HAS_EMITTER' : [],
    dependencies: [test_dep, has_mlir ? compiler_internals_dep : script_dep],
  ),
  timeout: 120,
)
