source_root_arg = '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())
script_sources = files('text_test.cpp', 'verify_test.cpp')
test('script text', executable('text_test', script_sources, cpp_args: source_root_arg, dependencies: [test_dep, script_dep]), timeout: 120)

if is_variable('cpu_dep')
  python = find_program('python3')  # Meson itself needs it
  script_test = executable(
    'script_test',
    'pipeline_test.cpp',
    'run_test.cpp',
    cpp_args: [source_root_arg, '-DPYTHON="@0@"'.format(python.full_path())],
    dependencies: [test_dep, cpu_dep],
  )
  test('script', script_test, timeout: 240)
endif

# test/backends/script/fuzz builds and runs it.
if cpp.get_id() == 'clang' and get_option('b_sanitize') != 'none'
  runtime_directory = run_command(cpp.cmd_array(), '-print-resource-dir', check: true).stdout().strip() / 'lib/linux'
  driver = cpp.find_library('clang_rt.fuzzer_no_main-' + host_machine.cpu_family(), dirs: runtime_directory, required: false)
  if driver.found()
    executable('fuzz_parser', 'fuzz_parser.cpp', dependencies: [script_dep, driver], build_by_default: false)
  endif
endif
