# Header-only dependencies. Each comes from the system if it is recent enough there, or else from a
# release whose hash is pinned. They are found by path, since a cross build misses CMake's packages.

include(CheckCXXSourceCompiles)
include(FetchContent)
find_package(Threads REQUIRED)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

# Sets `result` to whether `condition` holds at compile time once `header` of `folder` is included.
function(fuselet_header_meets result folder header condition)
  # Cross compilers search /usr/include last, and break if it is named.
  if(NOT folder STREQUAL "/usr/include")
    set(CMAKE_REQUIRED_INCLUDES ${folder})
  endif()
  set(CMAKE_REQUIRED_QUIET ON)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  string(MAKE_C_IDENTIFIER "FUSELET_MEETS ${folder} ${condition}" answer)
  check_cxx_source_compiles("#include <${header}>\nstatic_assert(${condition});" ${answer})
  set(${result} ${${answer}} PARENT_SCOPE)
endfunction()

# Defines the target deps::<name> for the library that holds HEADER.
#
#   LEAST      The oldest version that is accepted, and the condition by which the header shows it.
#   ARCHIVE    The release that is fetched from GitHub otherwise, and its SHA-256.
#   FOLDER     Where the headers lie in that archive.
#
# Under FUSELET_FETCH_ALL, or with FUSELET_FETCH_<name>, the system is not searched. If the archive is
# used, <name>_SOURCE_DIR is set. None of its CMake code runs.
function(fuselet_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;FOLDER" "LEAST;ARCHIVE")
  list(POP_FRONT arg_LEAST least condition)
  list(POP_FRONT arg_ARCHIVE archive sha256)
  if(NOT FUSELET_FETCH_ALL AND NOT FUSELET_FETCH_${name})
    find_path(FUSELET_${name}_INCLUDE_DIR ${arg_HEADER} PATHS /usr/include PATH_SUFFIXES ${name})
  endif()
  set(folder ${FUSELET_${name}_INCLUDE_DIR})
  set(is_recent OFF)
  if(folder)
    fuselet_header_meets(is_recent ${folder} ${arg_HEADER} "${condition}")
  endif()
  if(NOT is_recent)
    message(STATUS "${name} ${least} or later is not installed, so ${archive} is fetched")
    FetchContent_Declare(${name} URL https://github.com/${archive} URL_HASH SHA256=${sha256}
                         SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/${arg_FOLDER})
    set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
  endif()
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  if(NOT folder STREQUAL "/usr/include")
    target_include_directories(deps::${name} INTERFACE ${folder})
  endif()
endfunction()

# The compiler of schemas and the headers must be of one release.
find_program(FUSELET_FLATC flatc)
if(NOT FUSELET_FLATC)
  set(FUSELET_FETCH_flatbuffers ON)
endif()

fuselet_header_library(fmt HEADER fmt/core.h FOLDER include
  LEAST 8.1.1 "FMT_VERSION >= 80101"
  ARCHIVE fmtlib/fmt/archive/12.2.0.tar.gz
          8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0)
fuselet_header_library(flatbuffers HEADER flatbuffers/base.h FOLDER include
  LEAST 2.0.7 "FLATBUFFERS_VERSION_MAJOR * 10000 + FLATBUFFERS_VERSION_MINOR * 100 + FLATBUFFERS_VERSION_REVISION >= 20007"
  ARCHIVE google/flatbuffers/archive/v25.12.19.tar.gz
          f81c3162b1046fe8b84b9a0dbdd383e24fdbcf88583b9cb6028f90d04d90696a)
fuselet_header_library(opencl HEADER CL/cl_version.h FOLDER .
  LEAST 2020.06.16 "CL_VERSION_3_0"
  ARCHIVE KhronosGroup/OpenCL-Headers/archive/v2025.06.13.zip
          0712908889a95f76dc0266b4f5c16d13fae58af2ab44f28ce75e1248e9b71b08)
fuselet_header_library(protozero HEADER protozero/version.hpp FOLDER include
  LEAST 1.7.1 "PROTOZERO_VERSION_CODE >= 10701"
  ARCHIVE mapbox/protozero/archive/refs/tags/v1.8.2.tar.gz
          68d1df951b4d8397355c8fc9ffed40d9c06282a877fe847403feac6edcee3ef1)
