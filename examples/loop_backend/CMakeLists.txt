cmake_minimum_required(VERSION 3.16)
project(loop_backend CXX)
find_package(weft REQUIRED COMPONENTS loop)

add_executable(loop_backend main.cpp walker.cpp)
target_link_libraries(loop_backend PRIVATE weft::loop)
