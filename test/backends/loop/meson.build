test(
  'loop',
  executable(
    'loop_test',
    'arith_test.cpp',
    'float_ranges_test.cpp',
    'integer_ranges_test.cpp',
    'passes_test.cpp',
    dependencies: [test_dep, script_dep],
  ),
  timeout: 120,
)
