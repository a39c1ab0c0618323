test(
  'explain and profile',
  executable(
    'insight_test',
    'explain_test.cpp',
    'profile_test.cpp',
    cpp_args: aot_args,
    dependencies: [test_dep, cpu_dep, mlir_shared_dep],  # LLVM's parser judges the trace's JSON
  ),
  depends: runtime_static_lib,
  timeout: 180,
)
