# bench/nvidia/build asks for weft-nvidia. The tests run it on the emulated driver.
nvidia_objects = []
foreach name : ['blur', 'checked', 'histogram', 'math_f32', 'math_f64', 'mixed_stages', 'sgemm', 'shared_blur']
  nvidia_objects += [name + '.o', name + '.h', name + '_on_cpu.o', name + '_on_cpu.h']
endforeach
write_pipelines = executable(
  'write_pipelines',
  'pipelines.cpp',
  dependencies: cpu_dep,
  override_options: ['optimization=0'],
  build_by_default: false,
)
# The machine with the GPU may have another CPU than this one, and an older C++ library.
oldest_cpu = host_machine.cpu_family() == 'x86_64' ? 'sse4.2' : 'neon'
weft_nvidia = executable(
  'weft-nvidia',
  'main.cpp',
  custom_target('nvidia pipelines', output: nvidia_objects, command: [write_pipelines, '@OUTDIR@', oldest_cpu]),
  cpp_args: foreign_call_args,
  dependencies: runtime_static_dep,
  link_args: get_option('b_sanitize') == 'none' ? ['-static-libstdc++', '-static-libgcc'] : [],
  override_options: ['optimization=1'],
  build_by_default: false,
)
test('nvidia program, emulated', weft_nvidia, env: cuda_emulator_env, depends: cuda_emulator_lib, timeout: 120)
