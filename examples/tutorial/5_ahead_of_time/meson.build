# A project of its own: meson setup build && ninja -C build && build/brighten
project('brighten', 'c', 'cpp', default_options: ['cpp_std=c++20'])

tool = executable('generators', 'generators.cpp', dependencies: dependency('weft-cpu', native: true), native: true)
targets = host_machine.cpu_family() == 'aarch64' ? 'neon' : 'avx512,avx2,sse4.2'
generated = custom_target(
  output: ['brighten.o', 'brighten.h'],
  command: [tool, 'brighten', 'gamma=2', '--target', targets, '--directory', '@OUTDIR@'],
)

executable('brighten', 'main.c', generated, dependencies: dependency('weft-runtime'))
