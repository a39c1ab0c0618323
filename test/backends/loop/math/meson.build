if is_variable('cpu_dep')
  test('math', executable('math_test', 'math_test.cpp', dependencies: [test_dep, cpu_dep]), timeout: 120)
endif
test('math f64', executable('f64_test', 'f64_test.cpp', dependencies: [test_dep, loop_dep]), timeout: 120)
