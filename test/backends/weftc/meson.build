if is_variable('weftc')
  test('weftc', find_program('weftc_test'), args: [weftc, meson.project_source_root()], timeout: 120)
endif
