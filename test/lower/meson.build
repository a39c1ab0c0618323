test(
  'lower',
  executable('lower_test', 'arith_test.cpp', 'passes_test.cpp', dependencies: [test_dep, script_dep]),
  timeout: 120,
)
