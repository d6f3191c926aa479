# What tests the CUDA back end without a GPU: its objects on a simulator, and the real NVRTC.

if(NOT TARGET emmex_cuda)
  return()
endif()

file(GLOB simulator_sources CONFIGURE_DEPENDS tests/suites/gpu/simulator/*.cc)
add_library(gpu_simulator MODULE ${simulator_sources})
target_include_directories(gpu_simulator PRIVATE tests)
target_link_libraries(gpu_simulator PRIVATE emmex_cuda_objects emmex_unrestricted emmex_cuda_headers)
target_link_options(gpu_simulator PRIVATE ${EMMEX_ALL_DEFINED} LINKER:-Bsymbolic-functions)
target_compile_options(gpu_simulator PRIVATE -O1)
target_compile_definitions(gpu_simulator PRIVATE EMMEX_HOST_COMPILER="${CMAKE_CXX_COMPILER}")
set_target_properties(gpu_simulator PROPERTIES OUTPUT_NAME emmex-simulated-gpu BUILD_RPATH "$ORIGIN"
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

emmex_program(test_nvrtc tests test_nvrtc tests/suites/gpu/nvrtc_test.cc src/backend/cuda/compiler.cc
              src/backend/cuda/codegen/prelude.cc)
target_link_libraries(test_nvrtc PRIVATE emmex_testing emmex_cuda_headers GTest::gtest_main CUDA::nvrtc)
target_compile_options(test_nvrtc PRIVATE -O0)

add_dependencies(test_cuda gpu_simulator)
add_test(NAME cuda_primitives COMMAND test_backend --gtest_brief=1 --gtest_filter=*_gpu)
set_property(TEST cuda cuda_primitives PROPERTY ENVIRONMENT
             "EMMEX_CUDA_LIBRARY=$<TARGET_FILE:gpu_simulator>" "EMMEX_KERNEL_CACHE="
             "EMMEX_SIMULATED_KERNELS=${PROJECT_BINARY_DIR}/tests/kernels")
