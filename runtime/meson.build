runtime_include = include_directories('..')
