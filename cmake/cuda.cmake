# libemmex-cuda.so, which the first use of a GPU loads. Without the toolkit, all else is still built.

# Its tests link only to the core, so they build anywhere.
add_library(emmex_cuda_uses INTERFACE)
if(NOT EMMEX_CUDA)
  return()
endif()
find_package(CUDAToolkit 12.1 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "No CUDA toolkit from 12.1 on was found, so this build has no GPU back end")
  return()
endif()

set(cuda_libraries CUDA::cuda_driver CUDA::nvrtc CUDA::cublasLt CUDA::cusolver CUDA::cufft
                   CUDA::cudart_static)
set(missing "")
foreach(library IN LISTS cuda_libraries)
  if(NOT TARGET ${library})
    list(APPEND missing ${library})
  endif()
endforeach()
set(cuda_headers ${CUDAToolkit_INCLUDE_DIRS})
# cudnn_graph.h came with cuDNN 9.
foreach(header cudnn_graph.h nccl.h cudaProfiler.h nvtx3/nvToolsExt.h)
  string(MAKE_C_IDENTIFIER "EMMEX_FOLDER_OF_${header}" folder)
  find_path(${folder} ${header} HINTS ${CUDAToolkit_INCLUDE_DIRS})
  list(APPEND cuda_headers ${${folder}})
  if(NOT ${folder})
    list(APPEND missing ${header})
  endif()
endforeach()
cmake_path(GET CUDA_nvrtc_LIBRARY PARENT_PATH toolkit_folder)
foreach(name cudnn nccl)
  find_library(EMMEX_LIBRARY_${name} ${name} HINTS "${toolkit_folder}")
  list(APPEND cuda_libraries ${EMMEX_LIBRARY_${name}})
  if(NOT EMMEX_LIBRARY_${name})
    list(APPEND missing lib${name}.so)
  endif()
endforeach()
if(missing)
  message(WARNING "The CUDA toolkit lacks ${missing}, so this build has no GPU back end")
  return()
endif()

# nvcc takes only some versions of each host compiler.
set(nvcc "${CUDAToolkit_NVCC_EXECUTABLE}" -ccbin "${CMAKE_CXX_COMPILER}" -std=c++17)
if(NOT DEFINED EMMEX_NVCC_STATUS)
  execute_process(COMMAND ${nvcc} -E -x cu /dev/null RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  set(EMMEX_NVCC_STATUS "${status}" CACHE INTERNAL "")
endif()
if(NOT EMMEX_NVCC_STATUS EQUAL 0)
  message(WARNING "nvcc doesn't work with ${CMAKE_CXX_COMPILER}, so this build has no GPU back end")
  return()
endif()

add_library(emmex_cuda_headers INTERFACE)
list(REMOVE_DUPLICATES cuda_headers)
target_include_directories(emmex_cuda_headers SYSTEM INTERFACE ${cuda_headers})
target_link_libraries(emmex_cuda_headers INTERFACE emmex_internals ${CMAKE_DL_LIBS})

# The tests link the same objects with a simulation in the place of NVIDIA's libraries.
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS src/backend/cuda/*.cc)
emmex_objects(emmex_cuda_objects backend CLIENT ${cuda_sources})
target_link_libraries(emmex_cuda_objects PRIVATE emmex_cuda_headers)

# Only CUB is compiled ahead of time. Code for one architecture serves its whole generation, and
# the driver compiles the PTX for those after Hopper.
set(oldest 75)
if(CUDAToolkit_VERSION_MAJOR EQUAL 12)
  set(oldest 70)
endif()
set(cub_source "${PROJECT_SOURCE_DIR}/src/backend/cuda/libraries/cub.cu")
add_custom_command(
  OUTPUT cub.o
  COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${nvcc} -O2 -Xcompiler -fPIC -Wno-deprecated-gpu-targets
          -gencode arch=compute_${oldest},code=sm_${oldest} -gencode arch=compute_80,code=sm_80
          -gencode arch=compute_90,code=sm_90 -gencode arch=compute_90,code=compute_90
          "-I${PROJECT_SOURCE_DIR}/src" -c "${cub_source}" -o cub.o
  DEPENDS "${cub_source}" "${PROJECT_SOURCE_DIR}/src/backend/cuda/libraries/cub.h"
  COMMENT "Building CUDA object cub.o"
  VERBATIM)

add_library(emmex_cuda MODULE "${CMAKE_CURRENT_BINARY_DIR}/cub.o")
target_link_libraries(emmex_cuda PRIVATE emmex_cuda_objects emmex emmex_cuda_headers ${cuda_libraries})
target_link_options(emmex_cuda PRIVATE LINKER:-z,defs LINKER:--as-needed)
set_target_properties(emmex_cuda PROPERTIES OUTPUT_NAME emmex-cuda LINKER_LANGUAGE CXX)
# The build's own path would lead to the toolkit's stub of the driver.
cmake_path(GET EMMEX_LIBRARY_cudnn PARENT_PATH cudnn_folder)
cmake_path(GET EMMEX_LIBRARY_nccl PARENT_PATH nccl_folder)
set(folders "$ORIGIN" "${toolkit_folder}" "${cudnn_folder}" "${nccl_folder}")
list(REMOVE_DUPLICATES folders)
set_target_properties(emmex_cuda PROPERTIES INSTALL_RPATH "${folders}" BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS emmex_cuda LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
