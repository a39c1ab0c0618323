# A test that has this environment runs on lavapipe, and fails at any message of the validation layer.
vulkan_validation_env = environment(
  {
    'WEFT_VULKAN_DEVICE': 'llvmpipe',
    'VK_INSTANCE_LAYERS': 'VK_LAYER_KHRONOS_validation',
    'VK_LAYER_SETTINGS_PATH': meson.current_source_dir() / 'vk_layer_settings.txt',
    'LSAN_OPTIONS': 'suppressions=' + meson.current_source_dir() / 'leaks.supp',
  },
)

# Each driver, with the environment that its tests run in, the targets that they need, and where its kernels are.
tested_drivers = []
spirv_as = find_program('spirv-as', required: has_vulkan and get_option('vulkan').enabled())
if has_vulkan and spirv_as.found()
  modules = []
  foreach kernel : ['add', 'last_word']
    modules += custom_target(
      input: kernel + '.spvasm',
      output: kernel + '.spv',
      command: [spirv_as, '--target-env', 'vulkan1.2', '@INPUT@', '-o', '@OUTPUT@'],
    )
  endforeach
  tested_drivers += [['vulkan', vulkan_validation_env, modules, meson.current_build_dir()]]
endif
if has_cuda
  tested_drivers += [['cuda-emulated', cuda_emulator_env, [cuda_emulator_lib], meson.current_source_dir()]]
endif

# The runtime is linked statically, so that a test can lower a device's limits or break its driver.
device_test = executable(
  'device_test',
  'buffers_test.cpp',
  'calls_test.cpp',
  'faults_test.cpp',
  cpp_args: '-DWEFT_HAS_VULKAN=@0@'.format(has_vulkan.to_int()),
  include_directories: runtime_include,
  dependencies: [test_dep, runtime_static_dep],
)
foreach driver : tested_drivers
  settings = ['WEFT_TEST_DRIVER=' + driver[0], 'WEFT_TEST_KERNELS=' + driver[3]]
  foreach name, filter : {'device': '--test-suite-exclude=lifetime', 'device-lifetime': '--test-suite=lifetime'}
    test(
      name + '-' + driver[0],
      find_program('env'),
      args: [settings, device_test, filter],
      env: driver[1],
      depends: driver[2],
      timeout: 120,
    )
  endforeach
endforeach
