# Finds the libraries that Emmex is built on.

find_package(Threads REQUIRED)
find_package(dnnl 3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json 3.11.3 CONFIG REQUIRED)
find_package(libzip CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(WebP CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(dlpack CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
if(EMMEX_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()

# Not every package of utfcpp has its CMake files.
find_path(EMMEX_UTFCPP_HEADERS utf8/checked.h PATH_SUFFIXES utf8cpp REQUIRED)
add_library(utf8cpp::headers INTERFACE IMPORTED)
target_include_directories(utf8cpp::headers INTERFACE "${EMMEX_UTFCPP_HEADERS}")

# A static OpenBLAS is Emmex's own, with its symbols hidden and its thread count apart from that of
# any other BLAS in the process. src/ops/linalg/lapack.cc has the wrappers.
find_library(EMMEX_OPENBLAS_ARCHIVE libopenblas.a PATH_SUFFIXES openblas-pthread REQUIRED)
cmake_path(GET EMMEX_OPENBLAS_ARCHIVE FILENAME openblas_name)
add_library(OpenBLAS::lapack STATIC IMPORTED)
set_target_properties(OpenBLAS::lapack PROPERTIES IMPORTED_LOCATION "${EMMEX_OPENBLAS_ARCHIVE}")
target_link_options(OpenBLAS::lapack INTERFACE "LINKER:--exclude-libs=${openblas_name}"
  LINKER:--wrap=openblas_num_threads_env,--wrap=_gfortran_concat_string
  LINKER:--wrap=blas_memory_alloc,--wrap=blas_memory_free,--wrap=blas_thread_init)

if(NOT DNNL_CPU_THREADING_RUNTIME STREQUAL "THREADPOOL")
  message(FATAL_ERROR "Emmex needs oneDNN built with ONEDNN_CPU_RUNTIME=THREADPOOL, but the one "
                      "in ${dnnl_DIR} uses ${DNNL_CPU_THREADING_RUNTIME}")
endif()

if(EMMEX_BUNDLE_PREFIX)
  include("${CMAKE_CURRENT_LIST_DIR}/bundle.cmake")
  emmex_bundle(DNNL::dnnl hwy::hwy fmt::fmt libzip::zip ZLIB::ZLIB JPEG::JPEG PNG::PNG
               TIFF::TIFF WebP::webp WebP::sharpyuv OpenSSL::Crypto)
  get_property(bundled_libraries GLOBAL PROPERTY EMMEX_BUNDLED_LIBRARIES)
  install(PROGRAMS ${bundled_libraries} TYPE LIB)
  if(EMMEX_BUILD_TESTS)
    emmex_bundle(GTest::gtest GTest::gtest_main GTest::gmock)
  endif()
endif()
