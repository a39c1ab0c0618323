bundled_objects = []
foreach i : range(10)
  bundled_objects += 'blur@0@.o'.format(i)
endforeach
write_ten_blurs = executable('write_ten_blurs', 'write_ten_blurs.cpp', dependencies: cpu_dep, build_by_default: false)

bench_programs = [
  executable('call_overheads', 'calls.cpp', dependencies: cpu_dep, build_by_default: false),
  executable('open_bundle', 'open_bundle.cpp', dependencies: runtime_dep, build_by_default: false),
  shared_module(
    'ten_blurs',
    custom_target(output: bundled_objects, command: [write_ten_blurs, '@OUTDIR@']),
    dependencies: runtime_dep,
    link_language: 'cpp',
    build_by_default: false,
  ),
]
executable('profiler_overheads', 'profiler.cpp', dependencies: cpu_dep, build_by_default: false)
if has_vulkan
  executable('device_calls', 'device_calls.cpp', dependencies: cpu_dep, build_by_default: false)
endif
