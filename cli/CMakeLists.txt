fuselet_header_library(cli11 CLI/CLI.hpp libcli11-dev)
fuselet_header_library(json nlohmann/json.hpp nlohmann-json3-dev)
fuselet_header_library(stb stb/stb_image.h libstb-dev)

add_executable(fuselet_cli
  bench.cpp devices.cpp files.cpp image.cpp image_input.cpp inputs.cpp labels.cpp main.cpp npy.cpp
  outputs.cpp profile.cpp report.cpp run.cpp stb_image.cpp tensor.cpp)
target_link_libraries(fuselet_cli PRIVATE
  fuselet::fuselet deps::cli11 deps::fmt deps::json deps::stb)
target_compile_definitions(fuselet_cli PRIVATE FMT_HEADER_ONLY)
fuselet_unite(fuselet_cli)
# Parsing flags takes no time, but optimising CLI11 does.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(fuselet_cli PROPERTIES
  OUTPUT_NAME fuselet
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${library_from_command}")
install(TARGETS fuselet_cli)
