# Header-only dependencies, found by path because a cross build misses their CMake packages.

find_package(Threads REQUIRED)

# Defines the target deps::<name> for the library that holds `header`.
function(fuselet_header_library name header package)
  find_path(FUSELET_${name}_INCLUDE_DIR ${header} PATHS /usr/include)
  if(NOT FUSELET_${name}_INCLUDE_DIR)
    message(FATAL_ERROR "<${header}> is missing. On Debian or Ubuntu: apt-get install ${package}")
  endif()
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  # Cross compilers search /usr/include last, and break if it is named.
  if(NOT FUSELET_${name}_INCLUDE_DIR STREQUAL "/usr/include")
    target_include_directories(deps::${name} INTERFACE ${FUSELET_${name}_INCLUDE_DIR})
  endif()
endfunction()

fuselet_header_library(fmt fmt/core.h libfmt-dev)
fuselet_header_library(flatbuffers flatbuffers/flatbuffers.h libflatbuffers-dev)
fuselet_header_library(opencl CL/cl.h opencl-c-headers)
fuselet_header_library(protozero protozero/pbf_reader.hpp libprotozero-dev)
