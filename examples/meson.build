if is_variable('cpu_dep') and io_dep.found()
  sharpen = executable('sharpen', 'sharpen.cpp', dependencies: [cpu_dep, io_dep])
  test('example sharpen', sharpen, workdir: meson.current_build_dir())
endif

tbb_dep = dependency('tbb', required: false)
# ThreadSanitizer cannot see the synchronization inside oneTBB.
if is_variable('cpu_dep') and tbb_dep.found() and get_option('b_sanitize') != 'thread'
  test('example tbb_executor', executable('tbb_executor', 'tbb_executor.cpp', dependencies: [cpu_dep, tbb_dep]))
endif

if is_variable('cpu_dep')
  test('example edit_script', executable('edit_script', 'edit_script.cpp', dependencies: cpu_dep))
endif
