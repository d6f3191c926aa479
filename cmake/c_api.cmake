# MXNet's C API, as small libraries over libemmex.so: lib/mxnet-<version>/libmxnet.so.

set_property(GLOBAL APPEND PROPERTY EMMEX_LAYERS c_api)
foreach(part support all_versions v0_9_and_v1_9 v1_9_and_v2_0)
  file(GLOB sources CONFIGURE_DEPENDS src/c_api/${part}/*.cc)
  emmex_objects(emmex_c_api_${part} c_api CLIENT ${sources})
  target_link_libraries(emmex_c_api_${part} PRIVATE dlpack::dlpack nlohmann_json::nlohmann_json)
endforeach()

# A linker script that hides all but the names in the version's exports.txt.
function(emmex_write_exports list script)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list}")
  file(STRINGS "${list}" names)
  file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: ${names}; local: *; };\n")
endfunction()

# The same names as rows of a C++ table, so that a test can leave none out.
function(emmex_write_function_table list table)
  file(STRINGS "${list}" names)
  list(TRANSFORM names REPLACE ".+" "{\"\\0\", call_as<decltype(\\0)>},\n")
  string(JOIN "" rows ${names})
  file(CONFIGURE OUTPUT "${table}" CONTENT "${rows}")
endfunction()

# The arguments after the version are the folders that it has in common with one other.
function(emmex_mxnet_library version)
  string(REPLACE "." "_" suffix ${version})
  set(target mxnet_${suffix})
  set(exports "${PROJECT_BINARY_DIR}/${target}.map")
  emmex_write_exports("${PROJECT_SOURCE_DIR}/src/c_api/v${suffix}/exports.txt" "${exports}")
  emmex_write_function_table("${PROJECT_SOURCE_DIR}/src/c_api/v${suffix}/exports.txt"
                             "${PROJECT_BINARY_DIR}/generated/${target}_functions.inc")
  file(GLOB sources CONFIGURE_DEPENDS src/c_api/v${suffix}/*.cc)
  emmex_objects(${target}_objects c_api CLIENT ${sources})
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE ${target}_objects)
  foreach(part support all_versions ${ARGN})
    target_link_libraries(${target} PRIVATE emmex_c_api_${part})
  endforeach()
  target_link_libraries(${target} PRIVATE emmex emmex_internals)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" ${EMMEX_ALL_DEFINED}
                      LINKER:-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME mxnet LINK_DEPENDS "${exports}"
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mxnet-${version}")
  emmex_find_libraries_in(${target} ..)
  if(TARGET emmex_gloo)
    add_dependencies(${target} emmex_gloo)
  endif()
  set_property(GLOBAL APPEND PROPERTY EMMEX_MXNET_VERSIONS ${version})
endfunction()

emmex_mxnet_library(0.9 v0_9_and_v1_9)
emmex_mxnet_library(1.9 v0_9_and_v1_9 v1_9_and_v2_0)
emmex_mxnet_library(2.0 v1_9_and_v2_0)

# The layer's tests call the C functions. One reads the headers, and opens each library.
add_library(emmex_c_api_uses INTERFACE)
target_link_libraries(emmex_c_api_uses INTERFACE mxnet_for_tests dlpack::dlpack
                      nlohmann_json::nlohmann_json)
target_include_directories(emmex_c_api_uses INTERFACE "${PROJECT_BINARY_DIR}/generated")
target_compile_definitions(emmex_c_api_uses INTERFACE
  EMMEX_INCLUDE_FOLDER="${PROJECT_SOURCE_DIR}/include"
  EMMEX_LIBRARY_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
