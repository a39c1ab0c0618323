portable_test = executable('portable_test', 'portable_test.cpp', cpp_args: aot_args, dependencies: [test_dep, portable_dep])
test('portable', portable_test, depends: runtime_static_lib, timeout: 240)
