# What workshop.hpp needs.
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
