loop_ir_sources = files(
  'ir/expr.cpp',
  'ir/print_expr.cpp',
  'ir/spelling.cpp',
  'ir/stmt.cpp',
  'verify.cpp',
  'verify_tokens.cpp',
)

lower_sources = files(
  'large_stack.cpp',
  'math.cpp',
)

lower_lib = static_library(
  'weft-lower',
  loop_ir_sources + lower_sources,
  cpp_pch: 'pch/lower_pch.hpp',
  include_directories: backends_include,
  dependencies: [weft_dep, threads_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
lower_dep = declare_dependency(
  link_with: lower_lib,
  include_directories: backends_include,
  dependencies: [weft_dep, threads_dep],
)
