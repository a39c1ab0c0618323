test('docs links', find_program('check_links'))
test('docs layers', find_program('check_layers'))

if clang.found() and has_interop and io_dep.found() and has_mpi
  test('docs api', find_program('check_api'), args: clang.full_path(), timeout: 120)
endif
