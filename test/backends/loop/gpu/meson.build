gpu_modules_dep = declare_dependency()
# Each backend that can run here: its name, what its tests are called, their environment, and the targets they need.
tested_gpus = []
if not has_mlir
  subdir_done()
endif

gpu_modules_dep = declare_dependency(
  link_whole: static_library('gpu-modules', 'modules.cpp', include_directories: runtime_include, dependencies: weft_dep),
  dependencies: dependency('dl'),
)
if has_vulkan and find_program('spirv-val', required: get_option('vulkan').enabled()).found()
  tested_gpus += [['vulkan', 'vulkan', vulkan_validation_env, []]]
endif
if has_cuda
  checked_cuda_env = cuda_emulator_env
  ptxas = find_program('ptxas', '/usr/local/cuda/bin/ptxas', required: false)
  if ptxas.found()
    checked_cuda_env.set('WEFT_TEST_PTXAS', ptxas.full_path())
  endif
  tested_gpus += [['cuda', 'cuda-emulated', checked_cuda_env, [cuda_emulator_lib]]]
endif

gpu_test = executable(
  'gpu_test',
  'hardware_test.cpp',
  'kernels_test.cpp',
  'planned_test.cpp',
  'streams_test.cpp',
  cpp_args: '-DWEFT_MLIR_OPT="@0@"'.format(llvm_libdir / '../bin/mlir-opt'),
  dependencies: [test_dep, cpu_dep, gpu_modules_dep],
  export_dynamic: true,
)
foreach gpu : tested_gpus
  test(
    'kernels-' + gpu[1],
    find_program('env'),
    args: ['WEFT_TEST_GPU=' + gpu[0], gpu_test],
    env: gpu[2],
    depends: gpu[3],
    timeout: 300,
  )
  if gpu[0] == 'vulkan'
    lacking = 'WEFT_VULKAN_WITHOUT=shaderFloat64,shaderSharedInt64Atomics,shaderBufferFloat32AtomicAdd,subgroupArithmetic'
    only_masked = [gpu_test, '--no-skip', '--test-suite=masked']
    test('kernels with features masked', find_program('env'), args: ['WEFT_TEST_GPU=vulkan', lacking, only_masked], env: gpu[2])
  endif
endforeach
