test(
  'runtime',
  executable(
    'runtime_test',
    'arguments_test.cpp',
    'cpus_test.cpp',
    '../../runtime/cpus.cpp',
    'memory_test.cpp',
    'threads_test.cpp',
    include_directories: runtime_include,
    dependencies: [test_dep, runtime_dep],
  ),
  timeout: 120,
)
