# A user's build has no sanitizer, so it cannot load libraries that have one.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

check_package = find_program('check')
if has_mlir
  test(
    'package installed',
    check_package,
    args: ['installed', meson.project_build_root()],
    depends: [compiler_lib, runtime_static_lib, get_variable('weftc', [])],
    timeout: 300,
  )
endif
# With LLVM, each of these would build the whole compiler again.
test('package subproject', check_package, args: ['subproject', 'without-llvm', '-Dweft:loop=false'], timeout: 300)
test('package archive', check_package, args: ['archive', 'without-llvm'], timeout: 900, priority: 1)
