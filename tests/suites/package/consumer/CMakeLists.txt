cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES C CXX)

find_package(Emmex 0.1 REQUIRED)
add_executable(consumer consumer.cc)
target_link_libraries(consumer PRIVATE Emmex::emmex)

add_executable(c_consumer consumer.c)
target_link_libraries(c_consumer PRIVATE Emmex::mxnet_1_9)
