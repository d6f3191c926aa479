# Reads the symbols of object files with ${NM}, for check_links.cmake and write_exports.cmake.

# Sets <prefix>_undefined, <prefix>_functions and <prefix>_data to the objects' global symbols, as
# mangled names. The dependencies' inline functions are left out: each binary may have its own copy.
function(read_symbols prefix)
  set(table "")
  if(ARGN)
    execute_process(COMMAND "${NM}" --extern-only --format=sysv --no-sort ${ARGN}
                    OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
  endif()
  # A row is name|value|class|type|size|line|section.
  string(REPLACE " " "" table "${table}")
  string(REGEX MATCHALL "[^\n|]+\\|[^\n|]*\\|[A-Za-z]\\|[A-Z]*" rows "${table}")
  set(undefined "${rows}")
  list(FILTER undefined INCLUDE REGEX "\\|[Uvw]\\|")
  list(FILTER rows EXCLUDE REGEX "\\|[Uvw]\\|")
  set(data "${rows}")
  list(FILTER data EXCLUDE REGEX "\\|FUNC$")
  set(functions "${rows}")
  list(FILTER functions INCLUDE REGEX "\\|T\\|FUNC$|5emmex.*\\|FUNC$")
  foreach(kind undefined functions data)
    list(TRANSFORM ${kind} REPLACE "\\|.*" "")
    list(REMOVE_DUPLICATES ${kind})
    set(${prefix}_${kind} "${${kind}}" PARENT_SCOPE)
  endforeach()
endfunction()
