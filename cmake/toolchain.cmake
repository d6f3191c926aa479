# Compiler and linker settings, and where the results go.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or RelWithDebInfo" FORCE)
endif()
# The hot loops are oneDNN's or vectorised by hand, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)
# GCC takes a joined source for a header, in which a private type would be a mistake.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Sets where an installed target looks for libraries, relative to its own folder.
function(emmex_find_libraries_in target folder)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${folder}")
  if(EMMEX_BUNDLE_PREFIX AND CMAKE_INSTALL_LIBDIR STREQUAL "lib")
    # The same path serves build/. CMake would otherwise pad it with an empty entry, which makes
    # the loader search the working directory.
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
endfunction()

find_program(EMMEX_CCACHE ccache)
if(EMMEX_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths relative to the checkout, clones and worktrees share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}"
      CCACHE_SLOPPINESS=pch_defines,time_macros "${EMMEX_CCACHE}")
endif()

find_program(EMMEX_MOLD ld.mold)
if(EMMEX_MOLD)
  include(CheckLinkerFlag)
  cmake_path(GET EMMEX_MOLD PARENT_PATH mold_folder)
  set(mold_flags "-B${mold_folder}" -fuse-ld=mold)
  check_linker_flag(CXX "${mold_flags}" EMMEX_LINKS_WITH_MOLD)
  if(EMMEX_LINKS_WITH_MOLD)
    add_link_options(${mold_flags})
  endif()
endif()
