# `cmake --install`, and what find_package(nodegauge) reads. The component nodegauge_runtime is
# what it takes to run the programs, and nodegauge_development what it takes to link the library.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# An installation can be moved, and finds its dependencies without their modules being loaded.
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib};$ORIGIN/../lib")
set_target_properties(nodegauge ${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# Otherwise CMake pads the build's search path with empty entries, which mean the working folder.
set_target_properties(nodegauge ${programs} PROPERTIES
                      BUILD_WITH_INSTALL_RPATH ${PROJECT_IS_TOP_LEVEL})
foreach(folder IN LISTS hwloc_LIBRARY_DIRS)
  target_link_options(nodegauge INTERFACE $<INSTALL_INTERFACE:LINKER:-rpath-link=${folder}>)
endforeach()

install(TARGETS ${programs} RUNTIME COMPONENT nodegauge_runtime)
install(TARGETS nodegauge EXPORT nodegaugeTargets
        LIBRARY COMPONENT nodegauge_runtime NAMELINK_COMPONENT nodegauge_development)
install(FILES README.md CONTRIBUTING.md DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/nodegauge"
        COMPONENT nodegauge_runtime OPTIONAL)
install(DIRECTORY data docs examples DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/nodegauge"
        USE_SOURCE_PERMISSIONS COMPONENT nodegauge_runtime OPTIONAL PATTERN build EXCLUDE)

set(destination "${CMAKE_INSTALL_LIBDIR}/cmake/nodegauge")
configure_package_config_file(cmake/nodegaugeConfig.cmake.in package/nodegaugeConfig.cmake
                              INSTALL_DESTINATION "${destination}" NO_SET_AND_CHECK_MACRO)
# Source that builds against one release builds against all later ones.
write_basic_package_version_file(package/nodegaugeConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(DIRECTORY include/nodegauge DESTINATION include COMPONENT nodegauge_development)
install(EXPORT nodegaugeTargets NAMESPACE nodegauge:: DESTINATION "${destination}"
        COMPONENT nodegauge_development)
install(FILES "${PROJECT_BINARY_DIR}/package/nodegaugeConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/nodegaugeConfigVersion.cmake"
        DESTINATION "${destination}" COMPONENT nodegauge_development)
