script_deps = [loop_dep, dependency('libffi'), dependency('dl')]
script_lib = static_library(
  'weft-script',
  'call_foreign.cpp',
  'compare.cpp',
  'evaluate.cpp',
  'evaluation.cpp',
  'lexer.cpp',
  'names.cpp',
  'parse.cpp',
  'read_expr.cpp',
  'read_stmt.cpp',
  'reader.cpp',
  'reduce.cpp',
  'source.cpp',
  'syntax.cpp',
  'tape.cpp',
  'thread_block.cpp',
  cpp_pch: 'pch/script_pch.hpp',
  include_directories: runtime_include,
  dependencies: script_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
script_dep = declare_dependency(link_with: script_lib, dependencies: [script_deps, runtime_dep])

# What weft/script.hpp declares. It stands apart, so that a program can link both script_dep and the compiler library.
script_api_lib = static_library(
  'weft-script-api',
  'module.cpp',
  'stage.cpp',
  dependencies: script_deps,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
