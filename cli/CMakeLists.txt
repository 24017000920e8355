fuselet_header_library(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2 include)
fuselet_header_library(json nlohmann/json.hpp nlohmann/json v3.11.2 include)
fuselet_header_library(stb stb_image.h nothings/stb 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55 .)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuselet_cli ${sources})
target_link_libraries(fuselet_cli PRIVATE
  fuselet::fuselet deps::cli11 deps::fmt deps::json deps::stb)
target_compile_definitions(fuselet_cli PRIVATE FMT_HEADER_ONLY)
fuselet_unite(fuselet_cli)
# Text and files take no time beside a model, but optimising their templates does.
target_compile_options(fuselet_cli PRIVATE -O1)
# Parsing flags takes no time, but optimising CLI11 does.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

file(RELATIVE_PATH library_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(fuselet_cli PROPERTIES
  OUTPUT_NAME fuselet
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${library_from_command}")
if(SKBUILD)
  install(TARGETS fuselet_cli DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
else()
  install(TARGETS fuselet_cli)
endif()
