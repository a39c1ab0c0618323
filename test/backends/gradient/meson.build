random_gradients = executable('weft-random-gradients', 'pipelines.cpp', 'random.cpp', dependencies: [test_dep, cpu_dep])
test('random gradients', random_gradients, args: ['interp', '300'], timeout: 240)
test('random gradients compiled', random_gradients, args: ['cpu', '40'], timeout: 240)
