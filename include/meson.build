public_include = include_directories('.')
install_subdir('weft', install_dir: get_option('includedir'))

weft_dep = declare_dependency(include_directories: public_include)
meson.override_dependency('weft', weft_dep)
