llvm_settings = {
  'include_directories': runtime_include,
  'dependencies': [loop_dep, mlir_headers_dep],
  'gnu_symbol_visibility': 'hidden',
  'pic': true,
}
native_lib = static_library(
  'weft-native',
  'code_generator.cpp',
  'exports.cpp',
  'externs.cpp',
  'functions.cpp',
  'in_place.cpp',
  'link.cpp',
  'llvm_errors.cpp',
  'machine.cpp',
  'pieces.cpp',
  'strides.cpp',
  'translate.cpp',
  'warm_up.cpp',
  kwargs: llvm_settings,
)
