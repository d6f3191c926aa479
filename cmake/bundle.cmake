# Private copies of dependencies. A process holds one library for each soname, so a host such as
# Python that has loaded the system's libstdc++ could not load a oneDNN that needs a newer one.
# Copies under sonames of their own can always load.

find_program(EMMEX_PATCHELF patchelf REQUIRED)

function(emmex_patchelf result)
  execute_process(COMMAND "${EMMEX_PATCHELF}" ${ARGN} OUTPUT_VARIABLE output
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" lines "${output}")
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()

# Copies a library, and those of the prefix that it needs, into lib/; `result` is the new soname.
function(emmex_private_copy library result)
  emmex_patchelf(soname --print-soname "${library}")
  string(REPLACE ".so" "-emmex.so" private_name "${soname}")
  set(${result} "${private_name}" PARENT_SCOPE)
  set(copy "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${private_name}")
  get_property(done GLOBAL PROPERTY EMMEX_BUNDLED_LIBRARIES)
  if(copy IN_LIST done)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY EMMEX_BUNDLED_LIBRARIES "${copy}")

  set(renames "")
  emmex_patchelf(needed --print-needed "${library}")
  # Exceptions cross libraries, so all must share the system's unwinder.
  list(FILTER needed EXCLUDE REGEX "^libgcc_s")
  foreach(name IN LISTS needed)
    if(EXISTS "${EMMEX_BUNDLE_PREFIX}/lib/${name}")
      emmex_private_copy("${EMMEX_BUNDLE_PREFIX}/lib/${name}" new_name)
      list(APPEND renames --replace-needed "${name}" "${new_name}")
    endif()
  endforeach()

  file(REAL_PATH "${library}" original)
  file(TIMESTAMP "${original}" modified UTC)
  set(identity "${original} ${modified} ${renames}")
  if(EXISTS "${copy}" AND identity STREQUAL "${EMMEX_COPY_OF_${private_name}}")
    return()
  endif()
  file(MAKE_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  file(COPY_FILE "${original}" "${copy}.part")
  file(CHMOD "${copy}.part" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  emmex_patchelf(ignored --set-soname "${private_name}" ${renames} "${copy}.part")
  emmex_patchelf(ignored --force-rpath --set-rpath "$ORIGIN" "${copy}.part")
  file(RENAME "${copy}.part" "${copy}")
  set(EMMEX_COPY_OF_${private_name} "${identity}" CACHE INTERNAL "")
endfunction()

# Points imported targets that lie in EMMEX_BUNDLE_PREFIX at their private copies.
function(emmex_bundle)
  file(REAL_PATH "${EMMEX_BUNDLE_PREFIX}" prefix)
  foreach(target IN LISTS ARGN)
    get_target_property(location ${target} LOCATION)
    file(REAL_PATH "${location}" library)
    cmake_path(IS_PREFIX prefix "${library}" in_prefix)
    if(NOT in_prefix OR NOT library MATCHES "\\.so")
      continue()
    endif()
    emmex_private_copy("${library}" name)
    get_property(suffixes TARGET ${target} PROPERTY IMPORTED_CONFIGURATIONS)
    list(TRANSFORM suffixes PREPEND "_")
    foreach(suffix "" ${suffixes})
      set_target_properties(${target} PROPERTIES
        IMPORTED_LOCATION${suffix} "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}"
        IMPORTED_SONAME${suffix} "${name}")
    endforeach()
  endforeach()
endfunction()
