# A project of its own: cmake -B build && cmake --build build && build/brighten
cmake_minimum_required(VERSION 3.16)
project(brighten C CXX)
find_package(weft REQUIRED COMPONENTS cpu)

add_executable(generators generators.cpp)
target_link_libraries(generators PRIVATE weft::cpu)
weft_add_library(brighten FROM generators OPTIONS gamma=2)

add_executable(program main.c)
set_target_properties(program PROPERTIES OUTPUT_NAME brighten)
target_link_libraries(program PRIVATE brighten)
