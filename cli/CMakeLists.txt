fuselet_header_library(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2 include)
fuselet_header_library(json nlohmann/json.hpp nlohmann/json v3.11.2 include)
fuselet_header_library(stb stb_image.h nothings/stb 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55 .)

# The libraries that read people's files. Where one is missing, as it usually is in a cross build,
# the command names it when it meets such a file.
add_library(fuselet_codecs INTERFACE)
if(NOT CMAKE_CROSSCOMPILING OR DEFINED ENV{PKG_CONFIG_LIBDIR})
  find_package(PkgConfig)
endif()
foreach(codec "SOUND;sndfile>=1.0.28;soxr" "WEBP;libwebp" "TIFF;libtiff-4" "ZIP;libzip" "YAML;yaml-cpp")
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

# These are fuzzed too.
set(readers files.cpp tensor.cpp media/npy.cpp media/video.cpp)
add_library(fuselet_readers OBJECT ${readers})
target_link_libraries(fuselet_readers PUBLIC fuselet::fuselet deps::fmt)
target_include_directories(fuselet_readers PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(fuselet_readers PUBLIC FMT_HEADER_ONLY)
fuselet_unite(fuselet_readers)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${readers})
add_executable(fuselet_cli ${sources})
target_link_libraries(fuselet_cli PRIVATE fuselet_readers fuselet_codecs deps::cli11 deps::json deps::stb)
fuselet_unite(fuselet_cli)
# Text and pages take no time beside a model, but optimising their templates does.
target_compile_options(fuselet_cli PRIVATE -O1)
# Parsing flags takes no time, but optimising CLI11 does.
set_source_files_properties(commands/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(media/stb_image.cpp PROPERTIES COMPILE_OPTIONS -O2)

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
