# test/package also builds this one as a project of its own.
loop_backend = files('loop_backend/main.cpp', 'loop_backend/walker.cpp')
test('example loop_backend', executable('walk', loop_backend, cpp_args: '-O0', dependencies: [loop_dep, runtime_dep]))

if io_dep.found()
  picture_backend = has_mlir ? cpu_dep : declare_dependency(compile_args: '-DWITHOUT_LLVM', dependencies: portable_dep)
  # Loading and saving a large picture does need some optimization.
  foreach name : ['sharpen', 'resize', 'tone_map', 'denoise', 'deblur']
    program = executable(name, 'pictures' / name + '.cpp', cpp_args: '-O1', dependencies: [picture_backend, io_dep])
    test('example ' + name, program, workdir: meson.current_build_dir(), timeout: 120)
  endforeach
endif

if not has_mlir
  subdir_done()
endif

# Each example checks its own result. Their time is spent in generated code, so optimizing them would only slow the build.
example_dep = declare_dependency(compile_args: '-O0', dependencies: cpu_dep)

# Lesson 5 is a project of its own, which test/backends/driver builds.
foreach lesson : ['1_first_pipeline', '2_schedules', '3_reductions', '4_async', '6_script', '8_own_backend', '9_gradients']
  test('example ' + lesson, executable(lesson, 'tutorial' / lesson + '.cpp', dependencies: example_dep), timeout: 120)
endforeach

draw_schedules = executable('draw_schedules', 'tutorial/draw_schedules.cpp', dependencies: example_dep)
test('example draw_schedules', draw_schedules, args: files('tutorial/schedules.svg'))

if has_vulkan
  gpu_lesson = executable('7_gpu', 'tutorial/7_gpu.cpp', dependencies: example_dep)
  test('example 7_gpu', gpu_lesson, env: vulkan_validation_env, timeout: 120)
endif

if has_mpi
  heat_on_ranks = executable('heat_on_ranks', 'heat_on_ranks.cpp', dependencies: [example_dep, mpi_dep])
  test('example heat_on_ranks', mpi_launch, args: ['2', heat_on_ranks], timeout: 120)
endif

tbb_dep = dependency('tbb', required: false)
# ThreadSanitizer cannot see the synchronization inside oneTBB.
if tbb_dep.found() and get_option('b_sanitize') != 'thread'
  test('example tbb_executor', executable('tbb_executor', 'tbb_executor.cpp', dependencies: [example_dep, tbb_dep]))
endif

readme_code = custom_target(
  input: '../README.md',
  output: 'readme.cpp',
  command: ['sed', '-n', '/^```cpp$/,/^```$/{/^```/!p}', '@INPUT@'],
  capture: true,
)
test('example readme', executable('readme', readme_code, dependencies: example_dep))
