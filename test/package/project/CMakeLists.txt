cmake_minimum_required(VERSION 3.16)
project(user C CXX)
find_package(weft 0.1 REQUIRED COMPONENTS weft runtime portable cpu ${GPU_BACKENDS})

add_library(compiled OBJECT main.cpp)
target_link_libraries(compiled PRIVATE weft::weft)

# Each backend's target is enough to link it.
foreach(backend IN ITEMS cpu ${GPU_BACKENDS})
  add_executable(with_${backend})
  target_link_libraries(with_${backend} PRIVATE compiled weft::${backend})
  install(TARGETS with_${backend})
endforeach()

add_executable(generator generator.cpp)
target_link_libraries(generator PRIVATE weft::portable)
weft_add_library(multiples FROM generator PORTABLE STATIC_RUNTIME)
add_executable(from_c_source caller.c)
target_link_libraries(from_c_source PRIVATE multiples)
install(TARGETS from_c_source)
