cuda_emulator_lib = shared_library(
  'cuda',
  'decode.cpp',
  'driver.cpp',
  'launch.cpp',
  'operations.cpp',
  'parse.cpp',
  soversion: '1',
  cpp_args: '-ffp-contract=off',
  dependencies: threads_dep,
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
)
# A test that has this environment, and depends on the library, finds it in place of a real driver.
cuda_emulator_env = environment()
cuda_emulator_env.prepend('LD_LIBRARY_PATH', meson.current_build_dir())

test(
  'emulator',
  executable('emulator_test', 'emulator_test.cpp', link_with: cuda_emulator_lib, dependencies: test_dep),
  env: cuda_emulator_env,
)
