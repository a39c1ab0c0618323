# bench/nvidia/build asks for weft-nvidia. The tests run one with fewer random pipelines on the emulated driver.
writer_options = {'override_options': ['optimization=0'], 'build_by_default': false}
write_pipelines = executable('write_pipelines', 'pipelines.cpp', dependencies: cpu_dep, kwargs: writer_options)
write_random = executable('write_random', 'write_random.cpp', dependencies: random_dep, kwargs: writer_options)

# The machine with the GPU may have another CPU than this one, and an older C++ library.
oldest_cpu = host_machine.cpu_family() == 'x86_64' ? 'sse4.2' : 'neon'
into_one_object = [find_program('one_object'), '@OUTPUT0@']
nvidia_pipelines = custom_target(output: 'pipelines.o', command: [into_one_object, write_pipelines, oldest_cpu])
nvidia_main = static_library(
  'nvidia-main',
  'main.cpp',
  dependencies: runtime_static_dep,
  override_options: ['optimization=1'],
  build_by_default: false,
)
nvidia_programs = {}
foreach name, count : {'weft-nvidia': '200', 'weft-nvidia-sample': '10'}
  random_pipelines = custom_target(
    output: [name + '-random.o', name + '-random.cpp'],
    command: [into_one_object, write_random, oldest_cpu, count, '@OUTPUT1@'],
  )
  program = executable(
    name,
    nvidia_pipelines,
    random_pipelines,
    link_whole: nvidia_main,
    dependencies: runtime_static_dep,
    link_args: get_option('b_sanitize') == 'none' ? ['-static-libstdc++', '-static-libgcc'] : [],
    kwargs: writer_options,
  )
  nvidia_programs += {name: program}
endforeach
test(
  'nvidia program, emulated',
  nvidia_programs['weft-nvidia-sample'],
  env: cuda_emulator_env,
  depends: cuda_emulator_lib,
  timeout: 240,
)
