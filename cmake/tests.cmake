# The C++ tests (test_<layer>), the examples (example_<name>) and the benchmark's programs.

# Tests call internals, so they get tests/libemmex.so: the same objects, with every symbol exported.
# It has the real library's soname, so a libmxnet.so in a test's process binds to it too.
add_library(emmex_unrestricted SHARED)
get_property(parts TARGET emmex PROPERTY LINK_LIBRARIES)
target_link_libraries(emmex_unrestricted PRIVATE ${parts})
target_include_directories(emmex_unrestricted INTERFACE include)
target_link_options(emmex_unrestricted PRIVATE LINKER:-Bsymbolic-functions ${EMMEX_ALL_DEFINED})
set_target_properties(emmex_unrestricted PROPERTIES OUTPUT_NAME emmex LINKER_LANGUAGE CXX
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
# It loads these from its own folder.
get_property(neighbours GLOBAL PROPERTY EMMEX_BUNDLED_LIBRARIES)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
foreach(library libemmex-cuda.so libemmex-gloo.so ${neighbours})
  cmake_path(GET library FILENAME name)
  file(CREATE_LINK "../lib/${name}" "${PROJECT_BINARY_DIR}/tests/${name}" SYMBOLIC)
endforeach()

# By path, since through the target CMake would also put the real libemmex.so on the search path.
add_library(mxnet_for_tests INTERFACE)
target_link_libraries(mxnet_for_tests INTERFACE
                      "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mxnet-1.9/libmxnet.so")
add_dependencies(mxnet_for_tests mxnet_1_9)

# A program in tests/ links that library. Any other links the real one, as a user's does.
function(emmex_program target folder name)
  add_executable(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  if(folder STREQUAL "tests")
    target_link_libraries(${target} PRIVATE emmex_unrestricted)
    set_property(TARGET ${target} PROPERTY BUILD_RPATH "$ORIGIN")
    # With the real library come the layering checks.
    add_dependencies(${target} emmex)
  else()
    target_link_libraries(${target} PRIVATE emmex)
  endif()
endfunction()

add_library(emmex_testing INTERFACE)
target_include_directories(emmex_testing INTERFACE tests)
target_link_libraries(emmex_testing INTERFACE emmex_internals GTest::gmock GTest::gtest)
file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.cc)
if(support_sources)
  add_library(test_support OBJECT ${support_sources})
  target_link_libraries(test_support PRIVATE emmex_testing)
endif()

get_property(layers GLOBAL PROPERTY EMMEX_LAYERS)
foreach(folder IN LISTS layers ITEMS backend/cuda)
  cmake_path(GET folder FILENAME layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS tests/unit/${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/tests/unit/${folder}/cuda/")
  if(NOT sources)
    continue()
  endif()
  emmex_program(test_${layer} tests test_${layer} ${sources})
  target_link_libraries(test_${layer} PRIVATE emmex_testing emmex_${layer}_uses GTest::gtest_main
                        $<TARGET_NAME_IF_EXISTS:test_support>)
  # Optimising GoogleTest's macros takes far longer than it saves; the work is in the library.
  target_compile_options(test_${layer} PRIVATE -O0)
  add_test(NAME ${layer} COMMAND test_${layer} --gtest_brief=1)
endforeach()

# A cap above what the processor has changes nothing.
foreach(cap SSE41 AVX AVX2 AVX2_VNNI AVX2_VNNI_2 AVX512_CORE AVX512_CORE_VNNI AVX512_CORE_BF16
            AVX512_CORE_FP16 AVX512_CORE_AMX)
  if(NOT EMMEX_SANITIZER)
    add_test(NAME convolutions_${cap}
             COMMAND test_backend --gtest_brief=1 --gtest_filter=Convolutions.*)
    set_property(TEST convolutions_${cap} PROPERTY ENVIRONMENT ONEDNN_MAX_CPU_ISA=${cap})
  endif()
endforeach()

add_dependencies(test_c_api mxnet_0_9 mxnet_2_0)

# What the tests of MXLoadLib load.
add_library(sample_extension MODULE tests/support/sample_extension/operators.cc
            tests/support/sample_extension/graphs.cc)
target_include_directories(sample_extension PRIVATE src tests)
target_link_libraries(sample_extension PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(sample_extension PRIVATE -O0)
set_target_properties(sample_extension PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

if(EMMEX_SANITIZER)
  return()
endif()

# How tests/suites/torchscript reaches emmex::Module.
emmex_program(script_driver tests script_driver tests/suites/torchscript/driver.cc)

file(GLOB examples CONFIGURE_DEPENDS examples/*.cc)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM name)
  emmex_program(example_${name} examples ${name} "${source}")
  set(output "${PROJECT_BINARY_DIR}/examples/output/${name}")
  file(MAKE_DIRECTORY "${output}")
  add_test(NAME example_${name} COMMAND example_${name} "${output}")
endforeach()

# An example with a CMakeLists.txt is built as a user's project would be.
file(GLOB projects CONFIGURE_DEPENDS examples/*/CMakeLists.txt)
foreach(list_file IN LISTS projects)
  cmake_path(GET list_file PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  set(output "${PROJECT_BINARY_DIR}/examples/output/${name}")
  file(MAKE_DIRECTORY "${output}")
  add_test(NAME example_${name} COMMAND "${CMAKE_CTEST_COMMAND}"
    --build-and-test "${folder}" "${PROJECT_BINARY_DIR}/examples/projects/${name}"
    --build-generator "${CMAKE_GENERATOR}" --build-makeprogram "${CMAKE_MAKE_PROGRAM}"
    --build-noclean
    --build-options "-DEmmex_DIR=${PROJECT_BINARY_DIR}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
                    "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
    --test-command ${name} "${output}")
  # Never built here: it puts the sources into compile_commands.json, for clang-tidy and editors.
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cc")
  add_library(example_${name}_sources OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(example_${name}_sources PRIVATE emmex)
endforeach()

add_custom_target(bench_programs)
file(GLOB programs CONFIGURE_DEPENDS tools/bench/native/*.cc)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  emmex_program(bench_${name} bench ${name} "${source}")
  target_include_directories(bench_${name} PRIVATE src tools/bench/native)
  target_link_libraries(bench_${name} PRIVATE nlohmann_json::nlohmann_json hwy::hwy Threads::Threads)
  # The one that loads stock's library must not have Emmex in its process too.
  target_link_options(bench_${name} PRIVATE LINKER:--as-needed)
  add_dependencies(bench_programs bench_${name})
endforeach()
