test(
  'aot',
  executable('aot_test', 'objects_test.cpp', 'tool_test.cpp', cpp_args: aot_args, dependencies: [test_dep, cpu_dep]),
  depends: runtime_static_lib,
  timeout: 180,
)

test('cache', executable('cache_test', 'cache_test.cpp', dependencies: [test_dep, cpu_dep], export_dynamic: true), timeout: 120)
test('guards', executable('guards_test', 'guards_test.cpp', dependencies: [test_dep, compiler_internals_dep]))

# A user's build has no sanitizer, so it cannot load libraries that have one.
if sanitizer == 'none'
  foreach system : ['meson', 'cmake']
    test(
      'aot example with ' + system,
      find_program('build_example'),
      args: [system, meson.project_source_root() / 'examples/tutorial/5_ahead_of_time', meson.project_build_root()],
      depends: compiler_lib,
      timeout: 180,
    )
  endforeach
endif
