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
foreach way : ['subproject', 'archive']
  test('package ' + way, check_package, args: [way, 'without-llvm'], timeout: 300)
endforeach
