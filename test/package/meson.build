# A user's build has no sanitizer, so it cannot load libraries that have one.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

check_package = find_program('check')
if has_mlir
  foreach way : ['installed'] + (links_llvm_in and io_dep.found() ? ['binaries'] : [])
    test(
      'package ' + way,
      check_package,
      args: [way, meson.project_build_root()],
      depends: [compiler_lib, portable_lib, runtime_static_lib, get_variable('weftc', [])],
      timeout: 400,
    )
  endforeach
endif
# With weft-loop or LLVM, each of these would take minutes to build them again.
test('package subproject', check_package, args: ['subproject', 'without-llvm', '-Dweft:loop=false'], timeout: 300)
test('package archive', check_package, args: ['archive', 'without-llvm', '-Dloop=false'], timeout: 300)
