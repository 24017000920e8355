# Installs the library, its headers, and the files for CMake and pkg-config.
# Every path is relative to the prefix.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fuselet)

install(TARGETS fuselet EXPORT fuselet)
install(DIRECTORY include/fuselet TYPE INCLUDE)
if(FUSELET_NNAPI)
  install(TARGETS neuralnetworks EXPORT fuselet)
  install(FILES include/NeuralNetworks.h TYPE INCLUDE)
  install(DIRECTORY include/android TYPE INCLUDE)
endif()
install(EXPORT fuselet NAMESPACE fuselet:: FILE fuselet-config.cmake DESTINATION ${package_dir})

# A program written against one release works with every later one.
write_basic_package_version_file(fuselet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/fuselet-config-version.cmake DESTINATION ${package_dir})

set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT BUILD_SHARED_LIBS)
  set(static_needs " -lpthread -ldl -lstdc++ -lm")
endif()
configure_file(cmake/fuselet.pc.in fuselet.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/fuselet.pc DESTINATION ${pkgconfig_dir})
