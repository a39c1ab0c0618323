runtime_include = include_directories('..')

# The runtime is C++ without its library, so that a C compiler can link it.
runtime_args = ['-fno-exceptions', '-fno-rtti', '-U_GLIBCXX_ASSERTIONS']
# This check of clang's reads the bytes before each function that is called, and generated code may start a page. It also
# wants a driver's functions to be declared with the very types that define them.
foreign_call_args = get_option('b_sanitize').contains('undefined') ? cpp.get_supported_arguments('-fno-sanitize=function') : []
runtime_args += foreign_call_args
# A unique symbol would keep a plug-in that holds the runtime loaded for good.
runtime_args += cpp.get_supported_arguments('-fno-gnu-unique')
runtime_deps = [weft_dep, threads_dep, dependency('dl')]

# Drivers are loaded at run time, so building needs only Vulkan's headers, and nothing of CUDA's.
has_vulkan = cpp.has_header_symbol('vulkan/vulkan_core.h', 'VK_API_VERSION_1_2', required: get_option('vulkan'))
has_cuda = get_option('cuda').allowed()
runtime_args += ['-DWEFT_HAS_VULKAN=@0@'.format(has_vulkan.to_int()), '-DWEFT_HAS_CUDA=@0@'.format(has_cuda.to_int())]
device_sources = files(
  'device/api.cpp',
  'device/blocks.cpp',
  'device/device.cpp',
  'device/launch.cpp',
  'device/mirror.cpp',
  'device/order.cpp',
  'device/problem.cpp',
  'device/program.cpp',
  'device/run.cpp',
  'device/transfer.cpp',
)
if has_vulkan
  device_sources += files('device/vulkan.cpp', 'device/vulkan_gpu.cpp', 'device/vulkan_queue.cpp')
endif
if has_cuda
  device_sources += files('device/cuda.cpp')
endif

stack_switch_source = files('stack_switch.cpp')
runtime_static_lib = static_library(
  'weft-runtime',
  'arguments.cpp',
  'block_cache.cpp',
  'bundle.cpp',
  'cpu_features.cpp',
  'cpus.cpp',
  'failure.cpp',
  'in_place.cpp',
  'loops.cpp',
  'memo_cache.cpp',
  'memo_entry.cpp',
  'memory.cpp',
  'overlap.cpp',
  'pool.cpp',
  'profile.cpp',
  'profile_report.cpp',
  'repack.cpp',
  'run.cpp',
  'snapshot.cpp',
  'stack.cpp',
  stack_switch_source,
  'tasks.cpp',
  'team.cpp',
  'trace.cpp',
  'unloading.cpp',
  device_sources,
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
    '-Wl,-z,nodelete',  # one pool and one cache serve the process, whichever plug-ins come and go
  ],
  link_depends: 'exports.map',
  link_language: get_option('b_sanitize') == 'none' ? 'c' : 'cpp',
  soversion: 1,
  install: true,
)

# What Portable writes may be for a machine that this build is not for, so users get the host's part as source too.
install_subdir(
  '.',
  install_dir: get_option('datadir') / 'weft/runtime',
  strip_directory: true,
  exclude_directories: 'device',
  exclude_files: ['meson.build', 'exports.map'],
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
