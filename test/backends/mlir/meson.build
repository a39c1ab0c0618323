# With a cross compiler and an emulator, NEON code runs too. The command links kernel.o, and runs it.
run_aarch64 = ''
aarch64_cc = find_program('aarch64-linux-gnu-gcc', required: false)
aarch64_emulator = find_program('qemu-aarch64', required: false)
if aarch64_cc.found() and aarch64_emulator.found()
  emulated_main = custom_target(
    input: 'emulated.c',
    output: 'emulated.o',
    command: [
      [aarch64_cc, '-c', '-ffreestanding', '-fno-stack-protector'],
      ['-I', meson.project_source_root(), '-I', meson.project_source_root() / 'include'],
      ['@INPUT@', '-o', '@OUTPUT@'],
    ],
    build_by_default: true,
  )
  run_aarch64 = '@0@ -static -nostdlib kernel.o \'@1@\' -o kernel && @2@ kernel'.format(
    aarch64_cc.full_path(),
    emulated_main.full_path(),
    aarch64_emulator.full_path(),
  )
endif
mlir_opt = find_program('mlir-opt-22', required: false)

test(
  'mlir',
  executable(
    'test-mlir',
    'accesses.cpp',
    'instructions.cpp',
    'operations.cpp',
    'program.cpp',
    'statements.cpp',
    cpp_args: [
      '-DWEFT_RUN_AARCH64="@0@"'.format(run_aarch64),
      '-DWEFT_MLIR_OPT="@0@"'.format(mlir_opt.found() ? mlir_opt.full_path() : ''),
    ],
    dependencies: [test_dep, compiler_internals_dep],
  ),
  depends: run_aarch64 == '' ? [] : emulated_main,
  timeout: 300,
)
