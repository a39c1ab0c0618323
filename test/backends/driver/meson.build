sanitizer = get_option('b_sanitize')
sanitizer_flags = sanitizer == 'none' ? [] : ['-fsanitize=' + sanitizer]
aot_settings = {
  'C_COMPILER': ' '.join(meson.get_compiler('c').cmd_array() + sanitizer_flags),
  'CPP_COMPILER': ' '.join(cpp.cmd_array() + sanitizer_flags),
  'SOURCE_DIR': meson.project_source_root(),
  'RUNTIME_DIR': meson.project_build_root() / 'runtime',
}
aot_args = ['-DIS_SANITIZED=@0@'.format(sanitizer != 'none')]
foreach name, value : aot_settings
  aot_args += '-D@0@="@1@"'.format(name, value)
endforeach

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
