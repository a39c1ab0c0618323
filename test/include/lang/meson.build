# These say what a pipeline means, so every backend runs them.
meaning_tests = files('calls_test.cpp', 'funcs_test.cpp', 'spellings_test.cpp', 'values_test.cpp')

test(
  'front',
  executable(
    'front_test',
    meaning_tests,
    'buffer_test.cpp',
    'interp_test.cpp',
    'recording_test.cpp',
    link_with: front_end_lib,
    dependencies: test_dep,
  ),
)

if has_mlir
  test(
    'front-on-cpu',
    executable('front_cpu_test', meaning_tests, cpp_args: '-DTEST_BACKEND=Cpu', dependencies: [test_dep, cpu_dep]),
  )
endif

loose_floats = ['-O2', '-ffast-math'] + cpp.get_supported_arguments('-march=native')
test('header-only', executable('header_only', 'header_only.cpp', cpp_args: loose_floats, dependencies: weft_dep))
test(
  'no-exceptions',
  executable('no_exceptions', 'no_exceptions.cpp', cpp_args: '-fno-exceptions', dependencies: weft_dep),
)
test(
  'misuse',
  find_program('check_misuse'),
  args: [meson.current_source_dir() / 'misuse.cpp', meson.project_source_root() / 'include', cpp.cmd_array()],
)
