# cmake -S . -B build -DEmmex_DIR=<Emmex's build folder> && cmake --build build && build/own_network
cmake_minimum_required(VERSION 3.25)
project(OwnNetwork LANGUAGES CXX)

find_package(Emmex REQUIRED)

add_executable(own_network main.cc)
target_link_libraries(own_network PRIVATE Emmex::emmex)
