backends_include = include_directories('.')
gpu_backends = (has_vulkan ? ['vulkan'] : []) + (has_cuda ? ['cuda'] : [])

exports_map = files('exports.map')
# Exports only Weft's own names, and outlives the process's exit (see loop/support/never_destroyed.cpp).
lasting_library_args = [
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  '-Wl,--build-id',  # the disk cache's name for this compiler
  '-Wl,--gc-sections',
  '-Wl,-z,nodelete',
  '-Wl,--wrap=__cxa_atexit,--wrap=__cxa_thread_atexit',
]

subdir('mlir')
has_loop = has_mlir or get_option('tests') or get_option('loop')
if has_loop
  subdir('front_end')
  subdir('aot')
  subdir('gradient')
  subdir('ranks')
  subdir('loop')
  subdir('portable')
endif
# Without LLVM, only tests have a use for the rest of the compiler.
if not has_mlir and not get_option('tests')
  subdir_done()
endif

subdir('script')
if not has_mlir
  subdir_done()
endif
subdir('native')
subdir('driver')
subdir('explain')
subdir('cpu')
subdir('cuda')
subdir('vulkan')

# One library holds the rest of the compiler, and exports only what the public headers mark WEFT_API.
compiler_parts = [cpu_lib, explain_lib, driver_lib, native_lib, mlir_lib]
compiler_parts += [script_api_lib, script_lib, cuda_lib, vulkan_lib]
compiler_needs = [loop_dep, runtime_dep, dependency('libffi'), threads_dep, dependency('dl')]

# From LLVM's archives the library loads several times as fast, shares nothing with another LLVM in the process, and
# keeps LLVM alive while the process exits (see loop/support/never_destroyed.cpp).
llvm_dep = mlir_shared_dep
static_llvm = get_option('static_llvm')
links_llvm_in = false
if static_llvm.allowed()
  archives = run_command('sh', '-c', 'ls "$0"/libMLIR*.a "$0"/libLLVM*.a', llvm_libdir, check: static_llvm.enabled())
  zlib_dep = dependency('zlib', required: static_llvm)
  zstd_dep = dependency('libzstd', required: static_llvm)
  links_llvm_in = archives.returncode() == 0 and zlib_dep.found() and zstd_dep.found()
  if links_llvm_in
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
    lasting_library_args,
    # An Extern may name a function of the math library, so it must be loaded even if the compiler does not use it.
    '-Wl,--push-state,--no-as-needed,-lm,--pop-state',
  ],
  link_depends: exports_map,
  install_rpath: '$ORIGIN',
  soversion: 0,
  install: true,
)

cpu_dep = declare_dependency(link_with: compiler_lib, dependencies: public_loop_dep)
meson.override_dependency('weft-cpu', cpu_dep)
pkgconfig.generate(
  name: 'weft-cpu',
  description: 'Image and array pipelines, compiled for CPUs',
  requires: 'weft-loop',
  libraries: ['-L${libraries}', '-Wl,-rpath,${libraries}', '-lweft'],
  variables: {'libraries': '${prefix}' / get_option('libdir')},
  uninstalled_variables: {'libraries': meson.current_build_dir()},
)

foreach name : gpu_backends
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
