driver_lib = static_library(
  'weft-driver',
  'cache.cpp',
  'compile.cpp',
  'dump.cpp',
  'fingerprint.cpp',
  'generate.cpp',
  'in_place.cpp',
  'library.cpp',
  'tune.cpp',
  kwargs: llvm_settings,
)
