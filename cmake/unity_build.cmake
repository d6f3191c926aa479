# Unity builds. Most of a small file's time goes to the templates that its neighbours instantiate too,
# so compiling them as one takes a third of the time. Names that are private to a file must therefore
# differ within a folder.

set(EMMEX_JOINED_FILES 10 CACHE STRING "How many files of a folder are compiled as one")

# In these folders the files share names, or include themselves for Highway.
set(never_joined "/(src/backend|src/interop/torchscript/syntax|tests/unit/c_api/odd|tests/suites/fuzz|tests/suites/gpu)/")
# A file that would open an enum for the others, or must come before any use of fmt.
set(never_joined_lines "^using enum |^#include <fmt/format.h>")

function(emmex_join_sources target)
  get_property(sources TARGET ${target} PROPERTY SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE path)
    if(NOT path MATCHES "^(src|tests)/" OR "/${path}" MATCHES "${never_joined}")
      continue()
    endif()
    file(STRINGS "${source}" stands_alone REGEX "${never_joined_lines}")
    if(stands_alone)
      continue()
    endif()
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" folder)
    math(EXPR group "0${count_in_${folder}} / ${EMMEX_JOINED_FILES}")
    math(EXPR count_in_${folder} "0${count_in_${folder}} + 1")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder}_${group})
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  endforeach()
endfunction()

function(emmex_join_for_all)
  get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    emmex_join_sources(${target})
  endforeach()
endfunction()
if(EMMEX_JOINED_FILES GREATER 1)
  cmake_language(DEFER CALL emmex_join_for_all)
endif()
