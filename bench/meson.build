# Nothing here is built by default: bench/run asks for the target bench-programs, and the tests for what they run.
if not has_mlir
  subdir_done()
endif
subdir('overheads')
if has_cuda
  subdir('nvidia')
endif

# Code that only describes pipelines is not timed, and compiles several times as fast without optimization.
unoptimized = ['optimization=0']
# Or a compiler's library would bind to those unoptimized copies of the templates that it shares with them.
hide_parts = '-Wl,--exclude-libs,ALL'
side_parts = [
  static_library('side_main', 'sides/main.cpp', dependencies: weft_dep, build_by_default: false),
  static_library(
    'workloads',
    'workloads/arrays.cpp',
    'workloads/generated.cpp',
    'workloads/matrices.cpp',
    'workloads/media.cpp',
    'workloads/models.cpp',
    'workloads/pictures.cpp',
    'workloads/science.cpp',
    'workloads/signals.cpp',
    'workloads/vision.cpp',
    dependencies: weft_dep,
    override_options: unoptimized,
    build_by_default: false,
  ),
]
foreach name, backend : {'weft': cpu_dep, 'portable': portable_dep}
  bench_programs += executable(
    name + '_side',
    'sides' / name + '.cpp',
    link_whole: side_parts,
    link_args: hide_parts,
    dependencies: backend,
    build_by_default: false,
  )
endforeach

bench_programs += executable(
  'compare_spellings',
  'spellings/arithmetic.cpp',
  'spellings/indices.cpp',
  'spellings/main.cpp',
  'spellings/reductions.cpp',
  'spellings/schedules.cpp',
  link_args: '-Wl,--exclude-libs,ALL',
  cpp_args: '-fvisibility=hidden',
  dependencies: cpu_dep,
  override_options: unoptimized,
  build_by_default: false,
)

bench_programs += executable(
  'compare_irregular',
  'irregular.cpp',
  cpp_args: ['-fopenmp', '-march=native', '-ffp-contract=fast'],
  link_args: '-fopenmp',
  dependencies: cpu_dep,
  override_options: ['optimization=3'],
  build_by_default: false,
)

if has_mpi
  executable(
    'compare_heat',
    'heat.cpp',
    cpp_args: ['-march=native', '-ffp-contract=fast'],
    dependencies: [cpu_dep, mpi_dep],
    override_options: ['optimization=3'],
    build_by_default: false,
  )
endif

# The peers take only the front end from Weft.
halide_flags = get_option('halide')
halide_adjoints = []
if halide_flags.length() == 0 and import('fs').exists('/usr/include/halide14/Halide.h')
  halide_flags = ['-I/usr/include/halide14', '-lHalide14']
endif
if halide_flags.length() > 0
  halide_includes = []
  halide_libraries = []
  foreach flag : halide_flags
    if flag.startswith('-I')
      halide_includes += '-isystem' + flag.substring(2)
    else
      halide_libraries += flag
    endif
  endforeach
  halide_dep = declare_dependency(compile_args: halide_includes, link_args: halide_libraries)
  halide_backend = static_library(
    'halide_backend',
    'halide/backend.cpp',
    dependencies: [weft_dep, halide_dep],
    override_options: unoptimized,
    build_by_default: false,
  )
  bench_programs += executable(
    'halide_side',
    'sides/halide.cpp',
    'halide/call.cpp',
    link_whole: [side_parts, front_end_lib, halide_backend],
    link_args: hide_parts,
    dependencies: [weft_dep, halide_dep, threads_dep],
    build_by_default: false,
  )
  # Debian's release takes its autoschedulers another way, and brings another LLVM into the process.
  if get_option('halide').length() > 0
    halide_adjoints = declare_dependency(
      sources: 'halide/call.cpp',
      compile_args: '-DBENCH_HAS_HALIDE',
      link_with: halide_backend,
      dependencies: halide_dep,
    )
  endif
endif

bench_programs += executable(
  'compare_gradients',
  'gradients/main.cpp',
  'gradients/workloads.cpp',
  link_args: hide_parts,
  cpp_args: '-fvisibility=hidden',
  dependencies: [cpu_dep, halide_adjoints],
  override_options: unoptimized,
  build_by_default: false,
)

openblas_dep = dependency('openblas', method: 'pkg-config', include_type: 'system', required: false)
if openblas_dep.found()
  bench_programs += executable(
    'openblas_side',
    'sides/openblas.cpp',
    link_whole: [side_parts, front_end_lib],
    dependencies: [weft_dep, openblas_dep],
    build_by_default: false,
  )
endif

machine_lib = static_library(
  'machine',
  'driver/machine.cpp',
  cpp_args: cpp.get_supported_arguments('-march=native', '-ffp-contract=fast'),
  override_options: ['optimization=2'],
  build_by_default: false,
)
bench_programs += executable(
  'compare_sides',
  'driver/main.cpp',
  'driver/process.cpp',
  'driver/report.cpp',
  link_with: machine_lib,
  dependencies: threads_dep,
  override_options: ['optimization=1'],
  build_by_default: false,
)
alias_target('bench-programs', bench_programs)
