if io_dep.found()
  test('io', executable('io_test', 'io_test.cpp', dependencies: [test_dep, io_dep]))
endif
