random_deps = [script_dep, portable_dep]
random_args = []
if is_variable('cpu_dep')
  random_deps += [cpu_dep, runtime_dep]
  random_args += '-DWEFT_RANDOM_HAS_CPU'
endif

# check.cpp holds the oracle, where a long run spends much of its time, so it alone follows the build's optimization.
random_oracle_lib = static_library('random-oracle', 'check.cpp', dependencies: weft_dep)
random_lib = static_library(
  'random',
  'algorithm.cpp',
  'arguments.cpp',
  'backends.cpp',
  'build.cpp',
  'case.cpp',
  'externs.cpp',
  'in_place.cpp',
  'nest.cpp',
  'print.cpp',
  'regions.cpp',
  'schedule.cpp',
  'shrink.cpp',
  'terms.cpp',
  cpp_args: test_args + random_args,
  dependencies: random_deps,
)
random_dep = declare_dependency(link_whole: [random_oracle_lib, random_lib], dependencies: random_deps)

# Scripts and object files find the extern functions by name.
weft_random = executable(
  'weft-random',
  'main.cpp',
  cpp_args: test_args,
  dependencies: [random_dep, gpu_modules_dep],
  export_dynamic: true,
)

# A case's own time limit does not grow with Meson's, so it leaves room for a sanitizer or a busy machine.
patience = ['--shrink', '1', '--timeout', '250']
test('random evaluator', weft_random, args: ['--backend', 'evaluator', '--count', '400'] + patience, timeout: 300)
test('random passes', weft_random, args: ['--passes', '--seed', '1000', '--count', '60'] + patience, timeout: 300)
foreach way : ['automatic', 'fill-in']
  test('random ' + way, weft_random, args: ['--' + way, '--backend', 'evaluator', '--count', '150'] + patience, timeout: 300)
endforeach
foreach name, way : {'': ['-O2', '10'], ' automatic': ['-O0', '6', '--automatic'], ' async': ['-O0', '6', '--async']}
  arguments = ['--backend', 'portable', '--seed', '6000', '--count', way[1]] + (name == '' ? [] : way[2]) + patience
  test('random portable' + name, weft_random, args: arguments, env: {'CC': 'cc -Wall -Wextra -Werror ' + way[0]}, timeout: 300)
endforeach
if is_variable('cpu_dep')
  test('random automatic cpu', weft_random, args: ['--automatic', '--seed', '500', '--count', '60'] + patience, timeout: 300)
  test('random cpu', weft_random, args: ['--seed', '2000', '--count', '100'] + patience, timeout: 300)
  test('random async', weft_random, args: ['--async', '--seed', '3000', '--count', '50'] + patience, timeout: 300)
  test('random aot', weft_random, args: ['--aot', '--seed', '4000', '--count', '30'] + patience, timeout: 300)

  random_test = executable(
    'random_test',
    'harness_test.cpp',
    'regressions_test.cpp',
    dependencies: [test_dep, random_dep],
    export_dynamic: true,
  )
  test('random harness and regressions', random_test, timeout: 120)
endif
foreach gpu : tested_gpus
  arguments = ['--backend', gpu[0], '--seed', '5000', '--count', gpu[0] == 'vulkan' ? '40' : '20'] + patience
  test('random ' + gpu[1], weft_random, args: arguments, env: gpu[2], depends: gpu[3], timeout: 300)
  test('random automatic ' + gpu[1], weft_random, args: ['--automatic'] + arguments, env: gpu[2], depends: gpu[3], timeout: 300)
endforeach
