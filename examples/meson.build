if is_variable('cpu_dep') and io_dep.found()
  sharpen = executable('sharpen', 'sharpen.cpp', dependencies: [cpu_dep, io_dep])
  test('example sharpen', sharpen, workdir: meson.current_build_dir())
endif
