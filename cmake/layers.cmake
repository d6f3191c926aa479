# A layer is a folder of src/ with one job. It may use only the layers that were declared before it.

# What all code that sees the library's internals compiles with.
add_library(emmex_internals INTERFACE)
target_include_directories(emmex_internals INTERFACE src include)
target_link_libraries(emmex_internals INTERFACE fmt::fmt Threads::Threads)
# base/fork.cc says why.
target_link_options(emmex_internals INTERFACE
  LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort)

# emmex_layer(<folder> [PROGRAM <name>] [EXCEPT <subfolder>] [USES <library>...]
#             [DEFINES <definition>...])
# Compiles src/<folder> as the target emmex_<its last name>. That becomes part of libemmex.so, or with
# PROGRAM an executable that links it. The subfolder is left to a library of its own.
function(emmex_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PROGRAM;EXCEPT" "USES;DEFINES")
  set_property(GLOBAL APPEND PROPERTY EMMEX_LAYERS ${folder})
  cmake_path(GET folder FILENAME name)
  set(target emmex_${name})
  add_library(${target}_uses INTERFACE)
  target_link_libraries(${target}_uses INTERFACE emmex_internals ${arg_USES})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cc)
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/src/${folder}/${arg_EXCEPT}/")
  endif()

  if(arg_PROGRAM)
    add_executable(${target} ${sources})
    target_link_libraries(${target} PRIVATE emmex)
    file(RELATIVE_PATH to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_PROGRAM})
    emmex_find_libraries_in(${target} "${to_lib}")
    install(TARGETS ${target})
  else()
    add_library(${target} OBJECT ${sources})
    target_link_libraries(emmex PRIVATE ${target} ${target}_uses)
  endif()
  target_link_libraries(${target} PRIVATE ${target}_uses)
  target_compile_definitions(${target} PRIVATE ${arg_DEFINES})
endfunction()

# Fails the build when a file includes what its layer may not. It reads the include lines, since
# trees of links for each layer would make diagnostics point at the links.
function(emmex_check_includes)
  get_property(layers GLOBAL PROPERTY EMMEX_LAYERS)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS src/*.cc src/*.h include/*.h)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake")
  add_custom_command(
    OUTPUT includes.checked
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" "-DLAYERS=${layers}" -P "${script}"
    COMMAND "${CMAKE_COMMAND}" -E touch includes.checked
    DEPENDS ${files} "${script}"
    COMMENT "Checking what each layer includes"
    VERBATIM)
  add_custom_target(emmex_includes DEPENDS includes.checked)
  add_dependencies(emmex emmex_includes)
endfunction()
