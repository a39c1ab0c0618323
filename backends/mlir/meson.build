# Meson's own dependency('llvm') does not know version 22.
llvm_config = find_program('llvm-config-22', 'llvm-config', version: ['>=22', '<23'], required: get_option('cpu'))
has_mlir = llvm_config.found()
if has_mlir
  llvm_includedir = run_command(llvm_config, '--includedir', check: true).stdout().strip()
  llvm_libdir = run_command(llvm_config, '--libdir', check: true).stdout().strip()
  has_mlir = import('fs').exists(llvm_includedir / 'mlir/IR/Operation.h')
  if not has_mlir and get_option('cpu').enabled()
    error('MLIR 22 is not in @0@: install libmlir-22-dev'.format(llvm_includedir))
  endif
endif
summary(
  {
    'Headers, Interp and runtime': 'built',
    'Compiler (Cpu, GPUs, script)': has_mlir ? 'built' : 'left out: it needs llvm-22-dev and libmlir-22-dev',
  },
)
if not has_mlir
  subdir_done()
endif

mlir_headers_dep = declare_dependency(compile_args: ['-isystem', llvm_includedir])
# Quick to link, so tests of the compiler's parts use it.
mlir_shared_dep = declare_dependency(
  dependencies: mlir_headers_dep,
  link_args: ['-L' + llvm_libdir, '-lMLIR', '-lLLVM', '-Wl,-rpath,' + llvm_libdir],
)

mlir_lib = static_library(
  'weft-mlir',
  files(
    'expressions.cpp',
    'dot_products.cpp',
    'fixed_point.cpp',
    'shuffles.cpp',
    'builder/structure.cpp',
    'builder/values.cpp',
    'device/kernels.cpp',
    'device/rewriter.cpp',
    'host/access.cpp',
    'host/arrays.cpp',
    'host/elements.cpp',
    'host/kernel.cpp',
    'host/launches.cpp',
    'host/loads.cpp',
    'host/lookup.cpp',
    'host/partial_sums.cpp',
    'host/stages.cpp',
    'host/statements.cpp',
    'host/stores.cpp',
    'passes/convert.cpp',
    'passes/launches.cpp',
    'passes/outline.cpp',
    'passes/split.cpp',
  ),
  cpp_pch: 'pch/mlir_pch.hpp',
  include_directories: [backends_include, runtime_include],
  dependencies: [weft_dep, mlir_headers_dep],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
