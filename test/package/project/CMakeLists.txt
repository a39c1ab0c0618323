cmake_minimum_required(VERSION 3.16)
project(user CXX)
find_package(weft 0.1 REQUIRED COMPONENTS weft runtime cpu ${GPU_BACKENDS})

add_executable(program main.cpp)
target_link_libraries(program PRIVATE weft::cpu)
install(TARGETS program)
