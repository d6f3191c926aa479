# MXNet's C API, as small libraries over libemmex.so: lib/mxnet-<version>/libmxnet.so.

set_property(GLOBAL APPEND PROPERTY EMMEX_ROOMS abi)
file(GLOB common_sources CONFIGURE_DEPENDS src/abi/common/*.cc)
add_library(emmex_abi OBJECT ${common_sources})
target_link_libraries(emmex_abi PRIVATE emmex_internals dlpack::dlpack)

function(emmex_mxnet_library version)
  string(REPLACE "." "_" suffix ${version})
  set(target mxnet_${suffix})
  set(exports "${PROJECT_SOURCE_DIR}/src/abi/exports.map")
  file(GLOB sources CONFIGURE_DEPENDS src/abi/v${suffix}/*.cc)
  add_library(${target} SHARED ${sources})
  target_link_libraries(${target} PRIVATE emmex_abi emmex emmex_internals)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-z,defs
                      LINKER:-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME mxnet LINK_DEPENDS "${exports}"
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/mxnet-${version}")
  emmex_find_libraries_in(${target} ..)
  set_property(GLOBAL APPEND PROPERTY EMMEX_MXNET_VERSIONS ${version})
endfunction()

emmex_mxnet_library(1.9)

# The room's tests call the C functions.
add_library(emmex_abi_uses INTERFACE)
target_link_libraries(emmex_abi_uses INTERFACE mxnet_1_9 dlpack::dlpack)
