backends_include = include_directories('.')

subdir('mlir')
# Without LLVM, only tests have a use for the rest of the compiler.
if not has_mlir and not get_option('tests')
  subdir_done()
endif

front_end_lib = static_library(
  'weft-front-end',
  'driver/front_end/definitions.cpp',
  dependencies: weft_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

subdir('loop')
subdir('script')
if not has_mlir
  subdir_done()
endif
subdir('native')
subdir('driver')
subdir('explain')
gpu_libs = {}
if has_vulkan
  subdir('vulkan')
  gpu_libs += {'vulkan': vulkan_lib}
endif
if has_cuda
  subdir('cuda')
  gpu_libs += {'cuda': cuda_lib}
endif
compilers_lib = static_library(
  'weft-compilers',
  'cpu/compilers.cpp',
  cpp_args: ['-DWEFT_HAS_VULKAN=@0@'.format(has_vulkan.to_int()), '-DWEFT_HAS_CUDA=@0@'.format(has_cuda.to_int())],
  kwargs: llvm_settings,
)

# One library holds the whole compiler, and exports only what the public headers mark WEFT_API.
compiler_parts = [front_end_lib, compilers_lib, explain_lib, driver_lib, native_lib, mlir_lib]
compiler_parts += [script_api_lib, script_lib, loop_lib]
foreach name, library : gpu_libs
  compiler_parts += library
endforeach
compiler_needs = [runtime_dep, dependency('libffi'), threads_dep, dependency('dl')]

# From LLVM's archives the library loads several times as fast, shares nothing with another LLVM in the process, and
# keeps LLVM alive while the process exits (see loop/support/never_destroyed.cpp).
llvm_dep = mlir_shared_dep
static_llvm = get_option('static_llvm')
if static_llvm.allowed()
  archives = run_command('sh', '-c', 'ls "$0"/libMLIR*.a "$0"/libLLVM*.a', llvm_libdir, check: static_llvm.enabled())
  zlib_dep = dependency('zlib', required: static_llvm)
  zstd_dep = dependency('libzstd', required: static_llvm)
  if archives.returncode() == 0 and zlib_dep.found() and zstd_dep.found()
    llvm_dep = declare_dependency(
      link_args: archives.stdout().strip().split('\n'),  # Meson puts archives in a group itself
      dependencies: [zlib_dep, zstd_dep],
    )
  else
    warning('Linking the shared LLVM, which loads slowly: its archives, zlib or libzstd are missing')
  endif
endif
compiler_lib = shared_library(
  'weft',
  'loop/support/never_destroyed.cpp',
  link_whole: compiler_parts,
  dependencies: [compiler_needs, llvm_dep],
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    '-Wl,--build-id',  # the disk cache's name for this compiler
    '-Wl,--gc-sections',
    '-Wl,-z,nodelete',
    '-Wl,--wrap=__cxa_atexit,--wrap=__cxa_thread_atexit',
    # Generated code calls the math library, so it must be loaded even if the compiler does not use it.
    '-Wl,--push-state,--no-as-needed,-lm,--pop-state',
  ],
  link_depends: 'exports.map',
  install_rpath: '$ORIGIN',
  soversion: 0,
  install: true,
)

cpu_dep = declare_dependency(link_with: compiler_lib, dependencies: [runtime_dep, threads_dep])
meson.override_dependency('weft-cpu', cpu_dep)
pkgconfig.generate(
  name: 'weft-cpu',
  description: 'Image and array pipelines, compiled for CPUs',
  requires: 'weft-runtime',
  libraries: ['-L${libraries}', '-Wl,-rpath,${libraries}', '-lweft'],
  variables: {'libraries': '${prefix}' / get_option('libdir')},
  uninstalled_variables: {'libraries': meson.current_build_dir()},
)

foreach name, library : gpu_libs
  meson.override_dependency('weft-' + name, cpu_dep)
  pkgconfig.generate(
    name: 'weft-' + name,
    description: 'Image and array pipelines, compiled for GPUs',
    requires: 'weft-cpu',
  )
endforeach

# For tests that call what the library does not export.
compiler_internals_dep = declare_dependency(
  link_with: compiler_parts,
  link_args: '-Wl,--build-id',
  include_directories: [backends_include, runtime_include],
  dependencies: [compiler_needs, mlir_shared_dep],
)

if io_dep.found()
  subdir('weftc')
endif
