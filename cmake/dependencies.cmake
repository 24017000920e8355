# Header-only dependencies. Each comes from the system, where it is found by path because a cross
# build misses its CMake package, or else from its project's pinned release.

include(FetchContent)
find_package(Threads REQUIRED)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

# Downloads `revision` of a project on GitHub, and sets <name>_SOURCE_DIR. None of its CMake runs.
macro(fuselet_fetch name project revision)
  message(STATUS "${name} is not installed, so ${project} ${revision} is fetched")
  FetchContent_Declare(${name} URL https://github.com/${project}/archive/${revision}.tar.gz
                       SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
endmacro()

# Defines the target deps::<name> for the library that holds `header`, which lies in `folder` of the
# project. Under FUSELET_FETCH_ALL, or with FUSELET_FETCH_<name>, the system is not searched.
function(fuselet_header_library name header project revision folder)
  if(NOT FUSELET_FETCH_ALL AND NOT FUSELET_FETCH_${name})
    find_path(FUSELET_${name}_INCLUDE_DIR ${header} PATHS /usr/include PATH_SUFFIXES ${name})
  endif()
  if(NOT FUSELET_${name}_INCLUDE_DIR)
    fuselet_fetch(${name} ${project} ${revision})
    set(FUSELET_${name}_INCLUDE_DIR ${${name}_SOURCE_DIR}/${folder})
    set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
  endif()
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  # Cross compilers search /usr/include last, and break if it is named.
  if(NOT FUSELET_${name}_INCLUDE_DIR STREQUAL "/usr/include")
    target_include_directories(deps::${name} INTERFACE ${FUSELET_${name}_INCLUDE_DIR})
  endif()
endfunction()

# The compiler of schemas and the headers must be of one release.
find_program(FUSELET_FLATC flatc)
if(NOT FUSELET_FLATC)
  set(FUSELET_FETCH_flatbuffers ON)
endif()

fuselet_header_library(fmt fmt/core.h fmtlib/fmt 9.1.0 include)
fuselet_header_library(flatbuffers flatbuffers/flatbuffers.h google/flatbuffers v2.0.8 include)
fuselet_header_library(opencl CL/cl.h KhronosGroup/OpenCL-Headers v2023.02.06 .)
fuselet_header_library(protozero protozero/pbf_reader.hpp mapbox/protozero v1.7.1 include)
