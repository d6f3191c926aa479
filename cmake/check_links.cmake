# Fails if a layer uses a symbol that only a higher layer defines.
# cmake -DNM=<nm> -DOBJECTS=<script> -P check_links.cmake
# The script sets LAYERS, lowest first, and OBJECTS_<layer> for each.
cmake_minimum_required(VERSION 3.25)
include("${CMAKE_CURRENT_LIST_DIR}/symbols.cmake")
include("${OBJECTS}")

function(report symbol user owner)
  find_program(demangler c++filt)
  if(demangler)
    execute_process(COMMAND "${demangler}" "${symbol}" OUTPUT_VARIABLE symbol
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  message(SEND_ERROR "src/${user} links to ${symbol}, but ${user} may not use ${owner}")
endfunction()

# From the top down, so that a symbol's owner is the lowest layer that defines it.
set(top_down ${LAYERS})
list(REVERSE top_down)
foreach(layer IN LISTS top_down)
  read_symbols(${layer} ${OBJECTS_${layer}})
  foreach(symbol IN LISTS ${layer}_functions ${layer}_data)
    set(owner_of_${symbol} ${layer})
  endforeach()
endforeach()

foreach(layer IN LISTS LAYERS)
  list(APPEND allowed ${layer})
  foreach(symbol IN LISTS ${layer}_undefined)
    if(DEFINED owner_of_${symbol} AND NOT owner_of_${symbol} IN_LIST allowed)
      report("${symbol}" ${layer} ${owner_of_${symbol}})
    endif()
  endforeach()
endforeach()
