public_include = include_directories('.')
install_subdir('weft', install_dir: get_option('includedir'))

weft_dep = declare_dependency(include_directories: public_include)
meson.override_dependency('weft', weft_dep)

# Each .pc file names its directories through variables, so that its uninstalled twin points into the build.
pkgconfig.generate(
  name: 'weft',
  description: 'Image and array pipelines: the language and its interpreter, as headers',
  extra_cflags: '-I${headers}',
  variables: {'headers': '${prefix}' / get_option('includedir')},
  uninstalled_variables: {'headers': meson.current_source_dir()},
)

io_libraries = [dependency('libpng', required: false), dependency('libjpeg', required: false)]
io_dep = dependency('', required: false)
if io_libraries[0].found() and io_libraries[1].found()
  io_dep = declare_dependency(dependencies: [weft_dep] + io_libraries)
  meson.override_dependency('weft-io', io_dep)
  pkgconfig.generate(
    name: 'weft-io',
    description: 'PNG and JPEG pictures for Weft',
    requires: ['weft', 'libpng', 'libjpeg'],
  )
endif
