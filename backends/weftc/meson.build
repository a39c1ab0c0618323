# Relative where it can be, so that an installed copy can be moved.
weftc_rpath = (get_option('bindir') == 'bin' ? '$ORIGIN/..' : get_option('prefix')) / get_option('libdir')
weftc = executable(
  'weftc',
  'array.cpp',
  'command_line.cpp',
  'files.cpp',
  'main.cpp',
  'npy.cpp',
  'run.cpp',
  'test_command.cpp',
  cpp_args: '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [cpu_dep, io_dep, script_dep],
  install_rpath: weftc_rpath,
  install: true,
)
meson.override_find_program('weftc', weftc)
