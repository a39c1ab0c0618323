if not is_variable('cpu_dep')
  subdir_done()
endif

test(
  'schedule',
  executable(
    'schedule_test',
    'async_test.cpp',
    'loops_test.cpp',
    'manual_test.cpp',
    'storage_test.cpp',
    cpp_args: '-DWEFT_DOCS="@0@"'.format(meson.project_source_root() / 'docs'),
    dependencies: [test_dep, cpu_dep],
  ),
  env: {'WEFT_VERIFY_PASSES': '1'},
  timeout: 300,
)
