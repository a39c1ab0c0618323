if io_dep.found()
  # Meson would have malloc fill its memory, and one test checks that memory stays untouched.
  test('io', executable('io_test', 'io_test.cpp', dependencies: [test_dep, io_dep]), env: {'MALLOC_PERTURB_': '0'})
endif
