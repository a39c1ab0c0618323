project(
  'weft',
  'cpp',
  'c',
  version: '0.1.0',
  license: 'Apache-2.0 WITH LLVM-exception',
  meson_version: '>=1.0',
  # In a subproject, the standards and the warnings hold whatever the parent chooses for itself.
  default_options: ['cpp_std=c++20', 'c_std=c11', 'warning_level=2', 'werror=false', 'optimization=2', 'debug=false'],
)

cpp = meson.get_compiler('cpp')
# Aggregates are built with their trailing members left out, on purpose.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')
if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  # Optimizing, it reports an impossible overlap inside `"literal" + std::string`.
  add_project_arguments('-Wno-restrict', language: 'cpp')
endif
# A switch that has no default must name every case.
add_project_arguments('-Werror=switch', language: 'cpp')
pkgconfig = import('pkgconfig')
threads_dep = dependency('threads')

subdir('include')
subdir('runtime')
subdir('backends')
subdir('cmake')
if get_option('tests')
  subdir('test')
  subdir('examples')
  subdir('bench')
endif
