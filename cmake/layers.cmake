# A layer is a folder of src/ with one job. It may use only the layers that were declared before it.

# What all code that sees the library's internals compiles with.
add_library(emmex_internals INTERFACE)
target_include_directories(emmex_internals INTERFACE src include)
target_link_libraries(emmex_internals INTERFACE fmt::fmt Threads::Threads)
# base/fork.cc says why.
target_link_options(emmex_internals INTERFACE
  LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort)

# Adds an object library to a layer. Its objects are part of libemmex.so if `role` is LIBRARY, and
# of a binary that links libemmex.so if it is CLIENT.
function(emmex_objects target folder role)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PRIVATE emmex_internals)
  set_property(GLOBAL APPEND PROPERTY EMMEX_TARGETS_${folder} ${target})
  set_property(GLOBAL APPEND PROPERTY EMMEX_TARGETS_${role} ${target})
endfunction()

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
    set(objects ${target}_objects)
    emmex_objects(${objects} ${folder} CLIENT ${sources})
    add_executable(${target})
    target_link_libraries(${target} PRIVATE ${objects} emmex ${target}_uses)
    file(RELATIVE_PATH to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${arg_PROGRAM})
    emmex_find_libraries_in(${target} "${to_lib}")
    install(TARGETS ${target})
  else()
    set(objects ${target})
    emmex_objects(${objects} ${folder} LIBRARY ${sources})
    target_link_libraries(emmex PRIVATE ${objects} ${target}_uses)
  endif()
  target_link_libraries(${objects} PRIVATE ${target}_uses)
  target_compile_definitions(${objects} PRIVATE ${arg_DEFINES})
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

# The object files of a layer or a role, as generator expressions.
function(emmex_object_files group result)
  get_property(files GLOBAL PROPERTY EMMEX_TARGETS_${group})
  list(TRANSFORM files REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Fails the build when a layer links to a higher one, and limits what libemmex.so exports.
function(emmex_check_links_and_limit_exports)
  get_property(layers GLOBAL PROPERTY EMMEX_LAYERS)
  emmex_object_files(LIBRARY library)
  emmex_object_files(CLIENT client)
  set(lists "set(LAYERS ${layers})\n")
  string(APPEND lists "set(LIBRARY_OBJECTS [[${library}]])\nset(CLIENT_OBJECTS [[${client}]])\n")
  foreach(layer IN LISTS layers)
    emmex_object_files(${layer} files)
    string(APPEND lists "set(OBJECTS_${layer} [[${files}]])\n")
  endforeach()
  set(objects "${PROJECT_BINARY_DIR}/generated/objects.cmake")
  file(GENERATE OUTPUT "${objects}" CONTENT "${lists}")

  set(scripts "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(cmake "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DOBJECTS=${objects}")
  set(inputs ${library} ${client} "${objects}" "${scripts}/symbols.cmake")
  set(exports "${PROJECT_BINARY_DIR}/emmex.map")
  get_property(headers TARGET emmex PROPERTY HEADER_SET)
  add_custom_command(
    OUTPUT links.checked
    COMMAND ${cmake} -P "${scripts}/check_links.cmake"
    COMMAND "${CMAKE_COMMAND}" -E touch links.checked
    DEPENDS ${inputs} "${scripts}/check_links.cmake"
    COMMENT "Checking what each layer links to"
    VERBATIM)
  add_custom_command(
    OUTPUT "${exports}"
    COMMAND ${cmake} "-DHEADERS=${PROJECT_SOURCE_DIR}/include" "-DOUTPUT=${exports}"
            -P "${scripts}/write_exports.cmake"
    DEPENDS ${inputs} ${headers} "${scripts}/write_exports.cmake"
    COMMENT "Listing what libemmex.so exports"
    VERBATIM)
  add_custom_target(emmex_symbols DEPENDS links.checked "${exports}")
  get_property(library_targets GLOBAL PROPERTY EMMEX_TARGETS_LIBRARY)
  get_property(client_targets GLOBAL PROPERTY EMMEX_TARGETS_CLIENT)
  add_dependencies(emmex_symbols ${library_targets} ${client_targets})
  add_dependencies(emmex emmex_symbols)
  target_link_options(emmex PRIVATE "LINKER:--version-script=${exports}")
  set_property(TARGET emmex PROPERTY LINK_DEPENDS "${exports}")
endfunction()
