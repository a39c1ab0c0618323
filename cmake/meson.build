# find_package(weft), for an installed copy and, with -Dweft_DIR=BUILD/cmake/uninstalled, for this build.
cmake_dir = get_option('libdir') / 'cmake/weft'
up_to_prefix = '${CMAKE_CURRENT_LIST_DIR}'
foreach _ : cmake_dir.split('/')
  up_to_prefix = up_to_prefix / '..'
endforeach
# An installed copy can be moved, unless its libraries lie outside its prefix.
cmake_prefix = cmake_dir.startswith('/') ? get_option('prefix') : up_to_prefix

cmake_config = files('weft-config.cmake.in')
cmake_version = files('weft-config-version.cmake.in')
cmake_values = {
  'version': meson.project_version(),
  'has_loop': has_loop ? 'TRUE' : 'FALSE',
  'has_cpu': has_mlir ? 'TRUE' : 'FALSE',
  'gpu_backends': ' '.join(gpu_backends),
}
configure_file(
  input: cmake_config,
  output: '@BASENAME@',
  format: 'cmake@',
  configuration: cmake_values + {
    'headers': cmake_prefix / get_option('includedir'),
    'runtime': cmake_prefix / get_option('libdir'),
    'loop': cmake_prefix / get_option('libdir'),
    'portable': cmake_prefix / get_option('libdir'),
    'compiler': cmake_prefix / get_option('libdir'),
  },
  install_dir: cmake_dir,
)
configure_file(
  input: cmake_version,
  output: '@BASENAME@',
  format: 'cmake@',
  configuration: cmake_values,
  install_dir: cmake_dir,
)
subdir('uninstalled')
