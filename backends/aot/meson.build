aot_lib = static_library(
  'weft-aot',
  'c_header.cpp',
  'generator_tool.cpp',
  'libraries.cpp',
  'refusals.cpp',
  include_directories: backends_include,
  dependencies: weft_dep,
  override_options: ['optimization=1'],
  pic: true,
)
