# What other projects build against: the CMake package, both installed and in the build tree, with
# Emmex::emmex and Emmex::mxnet_<version>, and a pkg-config file for each of those.

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Emmex")

# The paths start from the file's own folder, so the installed tree can be moved.
function(emmex_install_pkg_config name description library subfolder)
  file(RELATIVE_PATH to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
       "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

# All dependencies are private to the libraries, so the exported targets are the whole package.
install(TARGETS emmex EXPORT Emmex FILE_SET HEADERS)
emmex_install_pkg_config(emmex "Emmex's C++20 API" emmex "")

get_property(versions GLOBAL PROPERTY EMMEX_MXNET_VERSIONS)
foreach(version IN LISTS versions)
  string(REPLACE "." "_" target mxnet_${version})
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  install(TARGETS ${target} EXPORT Emmex
          LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/mxnet-${version}"
          INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
  emmex_install_pkg_config(emmex-mxnet-${version} "The C API of MXNet ${version}, on Emmex" mxnet
                           /mxnet-${version})
endforeach()

install(EXPORT Emmex NAMESPACE Emmex:: FILE EmmexConfig.cmake DESTINATION "${package_folder}")
export(EXPORT Emmex NAMESPACE Emmex:: FILE EmmexConfig.cmake)

write_basic_package_version_file(EmmexConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/EmmexConfigVersion.cmake" DESTINATION "${package_folder}")
install(FILES LICENSE TYPE DOC)
