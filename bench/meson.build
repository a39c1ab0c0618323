if has_mlir
  subdir('overheads')
endif
