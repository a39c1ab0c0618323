cmake_uninstalled_dir = meson.current_build_dir()
foreach template : [cmake_config, cmake_version]
  configure_file(
    input: template,
    output: '@BASENAME@',
    format: 'cmake@',
    configuration: cmake_values + {
      'headers': meson.project_source_root() / 'include',
      'runtime': meson.project_build_root() / 'runtime',
      'loop': meson.project_build_root() / 'backends/loop',
      'portable': meson.project_build_root() / 'backends/portable',
      'compiler': meson.project_build_root() / 'backends',
    },
  )
endforeach
