test('gradients', executable('gradient_test', 'gradient_test.cpp', dependencies: [test_dep, cpu_dep]), timeout: 120)

random_gradients = executable('weft-random-gradients', 'pipelines.cpp', 'random.cpp', dependencies: [test_dep, cpu_dep])
test('random gradients', random_gradients, args: ['interp', '500'], timeout: 240)
test('random gradients compiled', random_gradients, args: ['cpu', '25'], timeout: 240)
