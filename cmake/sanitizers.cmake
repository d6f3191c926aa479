# Builds whose programs check themselves as they run. They need Clang.

set(EMMEX_SANITIZER "" CACHE STRING "address (with UBSan), fuzz (the same, with coverage), thread, or nothing")
# A sanitizer's runtime is in the program, so the libraries can't resolve every name.
set(EMMEX_ALL_DEFINED LINKER:-z,defs)
if(NOT EMMEX_SANITIZER)
  return()
endif()
set(EMMEX_ALL_DEFINED "")
set(CMAKE_BUILD_TYPE Sanitized)  # One with no flags of its own.
# Whole folders, which also shows any name that two files of one have.
set(EMMEX_JOINED_FILES 1000 CACHE STRING "")

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "EMMEX_SANITIZER needs Clang, not ${CMAKE_CXX_COMPILER_ID}")
endif()
if(EMMEX_SANITIZER MATCHES "^(address|fuzz)$")
  set(sanitize -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(-O1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS EMMEX_ADDRESS_SANITIZER)
elseif(EMMEX_SANITIZER STREQUAL "thread")
  set(sanitize -fsanitize=thread)
else()
  message(FATAL_ERROR "EMMEX_SANITIZER is '${EMMEX_SANITIZER}', but must be address, fuzz or thread")
endif()
add_compile_options(${sanitize} -gline-tables-only -fno-omit-frame-pointer -Wno-deprecated-declarations
                    "SHELL:-Xclang -fno-pch-timestamp")
add_link_options(${sanitize})

# Called once all targets exist.
function(emmex_tune_for_sanitizer)
  get_property(targets DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(sources TARGET ${target} PROPERTY SOURCES)
    list(FILTER sources INCLUDE REGEX "/src/.*\\.cc$")
    if(NOT sources)
      continue()
    elseif(target STREQUAL "emmex_backend")
      # Unoptimised vector code is too slow to test, and no parser is in there.
      target_compile_options(${target} PRIVATE -O1)
    elseif(target STREQUAL "emmex_cli_objects")
      target_compile_options(${target} PRIVATE -O0)
    elseif(target MATCHES "^emmex_" AND EMMEX_SANITIZER STREQUAL "fuzz")
      target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
    elseif(NOT target MATCHES "^emmex_(base|engine|ir|plan|torchscript|formats)$")
      # Optimising takes longer than it saves, except in the core and where the stack gets deep.
      target_compile_options(${target} PRIVATE -O0)
    endif()
  endforeach()
endfunction()
cmake_language(DEFER CALL emmex_tune_for_sanitizer)
