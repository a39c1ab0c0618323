test(
  'cpu',
  executable(
    'cpu_test',
    'jit_test.cpp',
    dependencies: [test_dep, cpu_dep],
    export_dynamic: true,  # for an Extern that has only a name
  ),
  timeout: 120,
)
test(
  'cpu defaults',
  executable('defaults_test', 'one_answer_test.cpp', 'stacks_test.cpp', dependencies: [test_dep, cpu_dep]),
  timeout: 120,
)
test('cpu shapes', executable('shapes_test', 'shapes_test.cpp', dependencies: [test_dep, cpu_dep]), timeout: 240)
test('print', executable('print_test', 'print_test.cpp', dependencies: [test_dep, cpu_dep]))
test(
  'cpu directives',
  executable(
    'directives_test',
    'given_sizes_test.cpp',
    'in_place_test.cpp',
    'memoize_test.cpp',
    'trace_test.cpp',
    dependencies: [test_dep, cpu_dep],
  ),
  timeout: 240,
)
test(
  'cpu conditions',
  executable(
    'conditions_test',
    'conditions_test.cpp',
    'ragged_test.cpp',
    'updates_test.cpp',
    'windows_test.cpp',
    dependencies: [test_dep, cpu_dep],
  ),
  timeout: 240,
)
