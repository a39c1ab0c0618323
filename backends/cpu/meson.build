cpu_settings = {
  'include_directories': runtime_include,
  'dependencies': [lower_dep, mlir_headers_dep],
  'gnu_symbol_visibility': 'hidden',
  'pic': true,
}
# The files that include MLIR stand apart, for the precompiled header.
cpu_mlir_lib = static_library(
  'weft-cpu-mlir',
  'convert.cpp',
  'functions.cpp',
  'generate.cpp',
  'launches.cpp',
  'outline.cpp',
  'split.cpp',
  'translate.cpp',
  cpp_pch: '../mlir/pch/mlir_pch.hpp',
  kwargs: cpu_settings,
)
cpu_lib = static_library(
  'weft-cpu-parts',
  'c_header.cpp',
  'cache.cpp',
  'code_generator.cpp',
  'compile.cpp',
  'dump.cpp',
  'exports.cpp',
  'externs.cpp',
  'files.cpp',
  'fingerprint.cpp',
  'generator_tool.cpp',
  'guard.cpp',
  'library.cpp',
  'link.cpp',
  'llvm_errors.cpp',
  'machine.cpp',
  kwargs: cpu_settings,
)
