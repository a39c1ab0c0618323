benchmark('call overheads', executable('call_overheads', 'calls.cpp', dependencies: cpu_dep))

bundled_objects = []
foreach i : range(10)
  bundled_objects += 'blur@0@.o'.format(i)
endforeach
ten_blurs = shared_module(
  'ten_blurs',
  custom_target(
    output: bundled_objects,
    command: [executable('write_ten_blurs', 'write_ten_blurs.cpp', dependencies: cpu_dep), '@OUTDIR@'],
  ),
  dependencies: runtime_dep,
  link_language: 'cpp',
)
benchmark('bundle opening', executable('open_bundle', 'open_bundle.cpp', dependencies: runtime_dep), args: ten_blurs)
