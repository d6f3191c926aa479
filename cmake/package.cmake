# The CMake package, both installed and in the build tree: find_package(Emmex) gives Emmex::emmex.

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Emmex")

# All dependencies are private to the library, so the exported target is the whole package.
install(TARGETS emmex EXPORT Emmex FILE_SET HEADERS)
install(EXPORT Emmex NAMESPACE Emmex:: FILE EmmexConfig.cmake DESTINATION "${package_folder}")
export(EXPORT Emmex NAMESPACE Emmex:: FILE EmmexConfig.cmake)

write_basic_package_version_file(EmmexConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/EmmexConfigVersion.cmake" DESTINATION "${package_folder}")
install(FILES LICENSE TYPE DOC)
