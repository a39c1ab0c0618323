eigen_dep = dependency('eigen3', include_type: 'system', required: false)
# Debian's pkg-config file for OpenCV comes only with all of its modules.
opencv_dep = dependency('opencv4', include_type: 'system', required: false)
if not opencv_dep.found()
  opencv_dep = cpp.find_library('opencv_core', required: false)
  if opencv_dep.found()
    opencv_dep = declare_dependency(dependencies: opencv_dep, compile_args: '-isystem/usr/include/opencv4')
  endif
endif
has_interop = eigen_dep.found() and opencv_dep.found() and cpp.has_header('dlpack/dlpack.h')
if has_mlir and has_interop
  interop_test = executable(
    'interop_test',
    'interop_test.cpp',
    cpp_args: '-DWEFT_HAS_CUDA=@0@'.format(has_cuda.to_int()),
    dependencies: [test_dep, cpu_dep, eigen_dep, opencv_dep],
  )
  test('interop', interop_test, env: cuda_emulator_env, depends: cuda_emulator_lib)
endif

if has_interop and cpp.has_header_symbol('dlpack/dlpack.h', 'DLPACK_MAJOR_VERSION')
  test('interop versioned', executable('versioned_test', 'versioned_test.cpp', dependencies: [test_dep, runtime_dep]))
endif

clang = find_program('clang++-22', required: false)
libcxx = [clang, '-std=c++23', '-stdlib=libc++']
if clang.found() and run_command(libcxx, '-M', '-xc++', '-include', 'mdspan', '/dev/null', check: false).returncode() == 0
  std_mdspan = custom_target(
    input: 'std_mdspan.cpp',
    output: 'std_mdspan',
    depfile: 'std_mdspan.d',
    command: [libcxx, '-I' + meson.project_source_root() / 'include', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
  )
  test('interop mdspan', find_program('env'), args: std_mdspan.full_path(), depends: std_mdspan)
endif
