script_lib = static_library(
  'weft-script',
  'print.cpp',
  cpp_pch: 'pch/script_pch.hpp',
  dependencies: lower_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
script_dep = declare_dependency(link_with: script_lib, dependencies: lower_dep)
