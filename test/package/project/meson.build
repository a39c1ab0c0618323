# Its own standard, build type and warnings all differ from Weft's.
project('user', 'cpp', default_options: ['cpp_std=c++17', 'buildtype=debug', 'warning_level=3', 'werror=true'])

weft = dependency('weft-cpu', fallback: 'weft', required: false)
executable(
  'program',
  'main.cpp',
  cpp_args: weft.found() ? [] : ['-DWITHOUT_COMPILER'],
  dependencies: weft.found() ? weft : dependency('weft-runtime'),
  override_options: ['cpp_std=c++20'],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
