if not has_mlir
  subdir_done()
endif

openmp_dep = dependency('openmp', required: false)
service = executable('service', 'service.cpp', cpp_args: test_args, dependencies: [cpu_dep, openmp_dep])
test('host, main returns while a thread compiles', service, args: 'leave')
test('host, a static destructor compiles', service, args: 'destructor')
if openmp_dep.found()
  test('host, OpenMP binds the main thread', service, args: 'openmp', env: ['OMP_PROC_BIND=true', 'WEFT_NUM_THREADS='])
endif
# A sanitizer reserves far more address space than that.
if get_option('b_sanitize') == 'none'
  test('host, 600 MB of address space', find_program('prlimit'), args: ['--as=600000000', service, 'compile'])
endif

plug_in = shared_module('plug_in', 'plug_in.cpp', cpp_args: test_args, dependencies: cpu_dep)
test(
  'host, header-only with a plug-in',
  executable('header_only_host', 'header_only_host.cpp', cpp_args: test_args, dependencies: weft_dep),
  args: plug_in,
)
