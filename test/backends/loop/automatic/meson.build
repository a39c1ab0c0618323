test(
  'automatic',
  executable('automatic_test', 'contract_test.cpp', 'plans_test.cpp', 'tune_test.cpp', dependencies: [test_dep, cpu_dep]),
  timeout: 240,
)

# What schedule_source writes is compiled into the second program.
two_threads = {'WEFT_NUM_THREADS': '2'}
write_schedules = executable('write_schedules', 'write_schedules.cpp', cpp_args: test_args, dependencies: cpu_dep)
pasted = custom_target(
  output: ['filters.inc', 'product.inc', 'histogram.inc', 'by_hand.inc'],
  command: [write_schedules, '@OUTDIR@'],
  env: two_threads,
  depends: [loop_lib, compiler_lib],
)
test('automatic source', executable('source_test', 'source_test.cpp', pasted, dependencies: [test_dep, cpu_dep]), env: two_threads)
