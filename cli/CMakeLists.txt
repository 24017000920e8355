fuselet_header_library(cli11 HEADER CLI/Version.hpp FOLDER include
  LEAST 2.1.2 "CLI11_VERSION_MAJOR * 10000 + CLI11_VERSION_MINOR * 100 + CLI11_VERSION_PATCH >= 20102"
  ARCHIVE CLIUtils/CLI11/archive/v2.7.2.tar.gz
          46eef3101da70852ec7af026e09d485ccee81813331c8c6052d39344443b83da)
fuselet_header_library(json HEADER nlohmann/json.hpp FOLDER include
  LEAST 3.10.5 "NLOHMANN_JSON_VERSION_MAJOR * 10000 + NLOHMANN_JSON_VERSION_MINOR * 100 + NLOHMANN_JSON_VERSION_PATCH >= 31005"
  ARCHIVE nlohmann/json/archive/v3.12.0.tar.gz
          4b92eb0c06d10683f7447ce9406cb97cd4b453be18d7279320f7b2f025c10187)
# stb states its version only in a comment, so the check asks for a function that came with it.
fuselet_header_library(stb HEADER stb_image.h FOLDER .
  LEAST 2.27 "sizeof(&stbi_set_unpremultiply_on_load_thread) > 0"
  ARCHIVE nothings/stb/archive/2c980bb59875b0d32144a71867fbdebb2f77cd20.tar.gz
          9a955b1b49a4410088a2e0ee2a9c057c3c907d0c1d75454144cb980aca0ba515)

# The libraries that read people's files. Where one is missing, as it usually is in a cross build,
# the command names it when it meets such a file.
add_library(fuselet_codecs INTERFACE)
if(NOT CMAKE_CROSSCOMPILING OR DEFINED ENV{PKG_CONFIG_LIBDIR})
  find_package(PkgConfig)
endif()
foreach(codec "SOUND;sndfile>=1.0.28;soxr>=0.1.3" "WEBP;libwebp>=1.2.2" "TIFF;libtiff-4>=4.3"
              "ZIP;libzip>=1.7.3" "YAML;yaml-cpp>=0.7")
  list(POP_FRONT codec name)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(FUSELET_${name} QUIET IMPORTED_TARGET ${codec})
  endif()
  if(FUSELET_${name}_FOUND)
    target_link_libraries(fuselet_codecs INTERFACE PkgConfig::FUSELET_${name})
    target_compile_definitions(fuselet_codecs INTERFACE FUSELET_READS_${name})
  elseif(NOT CMAKE_CROSSCOMPILING)
    message(WARNING "pkg-config does not find ${codec}, so the command will not read ${name} files")
  endif()
endforeach()

# The code that goes over the elements of inputs and outputs. Its readers are fuzzed too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp answers/*.cpp media/*.cpp)
add_library(fuselet_media OBJECT ${sources})
target_link_libraries(fuselet_media PUBLIC fuselet::fuselet fuselet_codecs deps::fmt deps::json deps::stb)
target_include_directories(fuselet_media PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(fuselet_media PUBLIC FMT_HEADER_ONLY)
target_compile_options(fuselet_media PRIVATE -O1)
set_source_files_properties(media/stb_image.cpp PROPERTIES COMPILE_OPTIONS -O2)
fuselet_unite(fuselet_media cli)

file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp report/*.cpp)
add_executable(fuselet_cli ${sources})
target_link_libraries(fuselet_cli PRIVATE fuselet_media deps::cli11)
fuselet_unite(fuselet_cli cli)
# Flags, text and pages take no time beside a model, but optimising their templates does.
target_compile_options(fuselet_cli PRIVATE -Og)
set_source_files_properties(commands/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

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
