# libemmex-gloo.so, which a distributed KVStore loads. Without Gloo, all else is still built.

set(gloo_source "${PROJECT_SOURCE_DIR}/src/distributed/gloo/gloo_mesh.cc")
find_path(EMMEX_GLOO_HEADERS gloo/allreduce.h HINTS "${EMMEX_GLOO_PREFIX}/include")
find_library(EMMEX_GLOO_LIBRARY gloo HINTS "${EMMEX_GLOO_PREFIX}/lib")
if(NOT EMMEX_GLOO_HEADERS OR NOT EMMEX_GLOO_LIBRARY)
  message(WARNING "Gloo was not found, so this build has no distributed KVStore")
  return()
endif()

# Gloo has no releases, and its interfaces change.
if(NOT DEFINED EMMEX_GLOO_FITS)
  set(folders "${PROJECT_SOURCE_DIR}/src;${PROJECT_SOURCE_DIR}/include;${EMMEX_GLOO_HEADERS}")
  block()
    set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    try_compile(EMMEX_GLOO_FITS SOURCES "${gloo_source}" LINK_LIBRARIES fmt::fmt
                CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${folders}")
  endblock()
endif()
if(NOT EMMEX_GLOO_FITS)
  message(WARNING "The Gloo in ${EMMEX_GLOO_HEADERS} doesn't have the interface that Emmex uses, "
                  "so this build has no distributed KVStore")
  return()
endif()

add_library(Gloo::gloo UNKNOWN IMPORTED)
set_target_properties(Gloo::gloo PROPERTIES IMPORTED_LOCATION "${EMMEX_GLOO_LIBRARY}"
                      INTERFACE_INCLUDE_DIRECTORIES "${EMMEX_GLOO_HEADERS}")
if(EMMEX_GLOO_PREFIX)
  block()
    set(EMMEX_BUNDLE_PREFIX "${EMMEX_GLOO_PREFIX}")
    include("${CMAKE_CURRENT_LIST_DIR}/bundle.cmake")
    get_property(earlier GLOBAL PROPERTY EMMEX_BUNDLED_LIBRARIES)
    emmex_bundle(Gloo::gloo)
    get_property(copies GLOBAL PROPERTY EMMEX_BUNDLED_LIBRARIES)
    list(REMOVE_ITEM copies ${earlier})
    install(PROGRAMS ${copies} TYPE LIB)
  endblock()
endif()

emmex_objects(emmex_gloo_objects distributed CLIENT "${gloo_source}")
target_link_libraries(emmex_gloo_objects PRIVATE Gloo::gloo)
# The loop that sums is left to the compiler to vectorise.
target_compile_options(emmex_gloo_objects PRIVATE $<$<CONFIG:Release>:-O3>)
add_library(emmex_gloo MODULE)
target_link_libraries(emmex_gloo PRIVATE emmex_gloo_objects emmex emmex_internals Gloo::gloo)
target_link_options(emmex_gloo PRIVATE ${EMMEX_ALL_DEFINED})
set_target_properties(emmex_gloo PROPERTIES OUTPUT_NAME emmex-gloo)
emmex_find_libraries_in(emmex_gloo .)
install(TARGETS emmex_gloo LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
