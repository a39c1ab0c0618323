if not has_mlir or host_machine.cpu_family() != 'x86_64'
  subdir_done()
endif

stored_test = executable(
  'stored_test',
  'stored_test.cpp',
  objects: ['v1/blur.o', 'v1/ranks.o'],
  cpp_args: '-DSTORED="@0@"'.format(meson.current_source_dir()),
  dependencies: [test_dep, cpu_dep],
)
test('stored', stored_test, args: '--test-suite-exclude=gpu', timeout: 120)
foreach gpu : tested_gpus
  test(
    'stored-' + gpu[1],
    find_program('env'),
    args: ['WEFT_TEST_GPU=' + gpu[0], stored_test, '--test-suite=gpu'],
    env: gpu[2],
    depends: gpu[3],
    timeout: 120,
  )
endforeach
