# tests/suites/reliability/NAME_test.cc becomes test_NAME: each changes its whole process, or needs it cold.

file(GLOB sources CONFIGURE_DEPENDS tests/suites/reliability/support/*.cc)
add_library(reliability_support OBJECT ${sources})
target_link_libraries(reliability_support PRIVATE emmex_testing)
target_compile_options(reliability_support PRIVATE -O0)

# These measure or limit memory, or replace the allocator, which a sanitizer has done already.
set(unsanitized allocation memory scale shortage)
# The soak tests, which are left to `./run test slow`.
set(slow forks memory scale)
file(GLOB sources CONFIGURE_DEPENDS tests/suites/reliability/*_test.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  string(REGEX REPLACE "_test$" "" name ${name})
  if(EMMEX_SANITIZER AND name IN_LIST unsanitized)
    continue()
  endif()
  emmex_program(test_${name} tests test_${name} "${source}")
  target_link_libraries(test_${name} PRIVATE emmex_testing mxnet_for_tests GTest::gtest_main
                        test_support reliability_support)
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1 WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  if(name IN_LIST slow)
    set_property(TEST ${name} PROPERTY LABELS slow)
  endif()
endforeach()
