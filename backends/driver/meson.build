driver_lib = static_library(
  'weft-driver',
  'c_header.cpp',
  'cache.cpp',
  'compile.cpp',
  'dump.cpp',
  'fingerprint.cpp',
  'generate.cpp',
  'generator_tool.cpp',
  'in_place.cpp',
  'library.cpp',
  'tune.cpp',
  kwargs: llvm_settings,
)
