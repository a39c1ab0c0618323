cmake_minimum_required(VERSION 3.16)
project(user CXX)
find_package(weft 0.1 REQUIRED COMPONENTS weft runtime cpu ${GPU_BACKENDS})

add_library(compiled OBJECT main.cpp)
target_link_libraries(compiled PRIVATE weft::weft)

# Each backend's target is enough to link it.
foreach(backend IN ITEMS cpu ${GPU_BACKENDS})
  add_executable(with_${backend})
  target_link_libraries(with_${backend} PRIVATE compiled weft::${backend})
  install(TARGETS with_${backend})
endforeach()
