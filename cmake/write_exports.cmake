# Writes the linker's version script for libemmex.so. It exports what the public headers declare and
# what Emmex's other binaries use, so no list is kept by hand.
# cmake -DNM=<nm> -DHEADERS=<folder> -DOBJECTS=<script> -DOUTPUT=<file> -P write_exports.cmake
# The script sets LIBRARY_OBJECTS, and CLIENT_OBJECTS for the other binaries.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/symbols.cmake")
include("${OBJECTS}")

file(GLOB_RECURSE headers "${HEADERS}/*.h")
foreach(header IN LISTS headers)
  file(READ "${header}" text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(APPEND code "${text}")
endforeach()

# Sets is_<kind>_<name> for each identifier in the parts of the headers that match the pattern.
function(note_names kind pattern)
  string(REGEX MATCHALL "${pattern}" parts "${code}")
  string(REGEX MATCHALL "[A-Za-z0-9_]+" names "${parts}")
  list(REMOVE_DUPLICATES names)
  foreach(name IN LISTS names)
    set(is_${kind}_${name} ON PARENT_SCOPE)
  endforeach()
endfunction()
# A class that is only declared, such as a private implementation, is no public scope.
note_names(scope "(namespace|class|struct) [A-Za-z0-9_:]+( final)?( :| {)")
note_names(functions "[A-Za-z0-9_]+ ?\\(")
note_names(data "[A-Za-z0-9_]+")

# Whether the headers declare each part of a name such as _ZN5emmex7NDArray4fullE..., which is
# emmex::NDArray::full. Typeinfo, vtables, thunks and a function's static variables have a prefix.
function(is_public symbol kind result)
  set(${result} OFF PARENT_SCOPE)
  if(NOT symbol MATCHES "^_Z(T[A-Z]|T[hv][n0-9_]+|GV)?Z?N[KRO]*(5emmex.*)")
    return()
  endif()
  set(rest "${CMAKE_MATCH_2}")
  while(rest MATCHES "^([0-9]+)(.*)")
    string(SUBSTRING "${CMAKE_MATCH_2}" 0 ${CMAKE_MATCH_1} name)
    string(SUBSTRING "${CMAKE_MATCH_2}" ${CMAKE_MATCH_1} -1 rest)
    # The last part is followed by the end of the name, an ABI tag or template arguments.
    if(NOT is_scope_${name} AND NOT (is_${kind}_${name} AND rest MATCHES "^[EBI]"))
      return()
    endif()
  endwhile()
  set(${result} ON PARENT_SCOPE)
endfunction()

read_symbols(library ${LIBRARY_OBJECTS})
read_symbols(client ${CLIENT_OBJECTS})
# Data that both define, such as an inline variable or a typeinfo, must exist once in a process.
foreach(symbol IN LISTS client_undefined client_data)
  set(is_used_${symbol} ON)
  set(is_used___wrap_${symbol} ON)  # Where the linker's --wrap sends the call.
endforeach()

set(exports "")
foreach(kind functions data)
  foreach(symbol IN LISTS library_${kind})
    is_public("${symbol}" ${kind} declared)
    if(declared OR is_used_${symbol})
      list(APPEND exports "${symbol}")
    endif()
  endforeach()
endforeach()
list(SORT exports)
list(JOIN exports ";\n" lines)
# This leaves an unchanged file alone, so nothing is linked again.
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "{\nglobal:\n${lines};\nlocal: *;\n};\n" @ONLY)
