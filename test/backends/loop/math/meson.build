if is_variable('cpu_dep')
  test('math', executable('math_test', 'math_test.cpp', 'forms_test.cpp', dependencies: [test_dep, cpu_dep]), timeout: 240)
  math_gpu_test = executable('math_gpu_test', 'gpu_test.cpp', dependencies: [test_dep, cpu_dep])
  foreach gpu : tested_gpus
    arguments = ['WEFT_TEST_GPU=' + gpu[0], math_gpu_test]
    test('math ' + gpu[1], find_program('env'), args: arguments, env: gpu[2], depends: gpu[3], timeout: 240)
  endforeach
endif
test('math f64', executable('f64_test', 'f64_test.cpp', dependencies: [test_dep, loop_dep]), timeout: 120)
