# Only these programs know of MPI. A sanitizer would report its own leaks and races.
mpi_dep = dependency('ompi-c', include_type: 'system', required: false)
has_mpi = has_mlir and mpi_dep.found() and get_option('b_sanitize') == 'none'
if not has_mpi
  subdir_done()
endif
mpi_dep = declare_dependency(compile_args: '-DOMPI_SKIP_MPICXX', dependencies: mpi_dep)
mpi_launch = find_program('launch')

mpi_test = executable(
  'mpi_test',
  'arrays_test.cpp',
  'calls_test.cpp',
  'main.cpp',
  'reductions_test.cpp',
  cpp_args: test_args,
  include_directories: include_directories('..'),
  dependencies: [doctest_dep, cpu_dep, mpi_dep],
)
foreach ranks : ['1', '3', '4']
  test('mpi on ' + ranks, mpi_launch, args: [ranks, mpi_test], timeout: 240)
endforeach

mpi_random = executable('weft-random-mpi', 'random.cpp', cpp_args: test_args, dependencies: [random_dep, mpi_dep], export_dynamic: true)
test('mpi random', mpi_launch, args: ['3', mpi_random, '20'], timeout: 300)
