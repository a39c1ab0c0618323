fs = import('fs')
abi_headers = configure_file(
  input: 'abi_headers.hpp.in',
  output: '@BASENAME@',
  configuration: {
    'runtime': fs.read('../../include/weft/runtime.h'),
    'kernel_abi': fs.read('../../include/weft/kernel_abi.h'),
  },
)
portable_lib = shared_library(
  'weft-portable',
  'access.cpp',
  'arrays.cpp',
  'backend.cpp',
  'closures.cpp',
  'compiler.cpp',
  'elements.cpp',
  'externs.cpp',
  'helpers.cpp',
  'kernel.cpp',
  'listing.cpp',
  'loads.cpp',
  'messages.cpp',
  'primitives.cpp',
  'source.cpp',
  'statements.cpp',
  'stores.cpp',
  'text.cpp',
  'values.cpp',
  'vectors.cpp',
  cpp_pch: 'pch/portable_pch.hpp',
  include_directories: backends_include,
  dependencies: [public_loop_dep, dependency('dl')],
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / '../exports.map', '-Wl,-z,nodelete'],
  link_depends: exports_map,
  install_rpath: '$ORIGIN',
  soversion: 0,
  install: true,
)

portable_dep = declare_dependency(link_with: portable_lib, dependencies: public_loop_dep)
meson.override_dependency('weft-portable', portable_dep)
pkgconfig.generate(
  name: 'weft-portable',
  description: 'Image and array pipelines, as C',
  requires: 'weft-loop',
  libraries: ['-L${libraries}', '-Wl,-rpath,${libraries}', '-lweft-portable'],
  variables: {'libraries': '${prefix}' / get_option('libdir')},
  uninstalled_variables: {'libraries': meson.current_build_dir()},
)
