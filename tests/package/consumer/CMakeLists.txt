cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

find_package(Emmex 0.1 REQUIRED)
add_executable(consumer consumer.cc)
target_link_libraries(consumer PRIVATE Emmex::emmex)
