runtime_include = include_directories('..')

# The runtime is C++ without its library, so that a C compiler can link it.
runtime_args = ['-fno-exceptions', '-fno-rtti', '-U_GLIBCXX_ASSERTIONS']
runtime_deps = [weft_dep, threads_dep, dependency('dl')]
runtime_static_lib = static_library(
  'weft-runtime',
  'arguments.cpp',
  'block_cache.cpp',
  'bundle.cpp',
  'cpu_features.cpp',
  'failure.cpp',
  'loops.cpp',
  'memory.cpp',
  'overlap.cpp',
  'pool.cpp',
  'repack.cpp',
  'run.cpp',
  'tasks.cpp',
  'team.cpp',
  cpp_args: runtime_args,
  dependencies: runtime_deps,
  include_directories: runtime_include,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
  install: true,
)
runtime_lib = shared_library(
  'weft-runtime',
  objects: runtime_static_lib.extract_all_objects(recursive: false),
  dependencies: runtime_deps,
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,-Bsymbolic-functions',
    '-Wl,-z,nodelete',  # workers never exit, so their code must never be unloaded
  ],
  link_depends: 'exports.map',
  link_language: get_option('b_sanitize') == 'none' ? 'c' : 'cpp',
  soversion: 1,
  install: true,
)

# Compiled pipelines call the C math library for f64.
math_dep = declare_dependency(link_args: '-lm')
runtime_dep = declare_dependency(link_with: runtime_lib, dependencies: [weft_dep, math_dep])
runtime_static_dep = declare_dependency(link_with: runtime_static_lib, dependencies: [runtime_deps, math_dep])
meson.override_dependency('weft-runtime', runtime_dep)
pkgconfig.generate(
  name: 'weft-runtime',
  description: 'What the pipelines that Weft compiles ahead of time need',
  requires: 'weft',
  libraries: ['-L${libraries}', '-Wl,-rpath,${libraries}', '-lweft-runtime', '-lm'],
  libraries_private: ['-pthread'],
  variables: {'libraries': '${prefix}' / get_option('libdir')},
  uninstalled_variables: {'libraries': meson.current_build_dir()},
)
