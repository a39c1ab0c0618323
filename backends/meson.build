backends_include = include_directories('.')

subdir('lower')
subdir('script')
subdir('mlir')
