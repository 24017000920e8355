cmake_minimum_required(VERSION 3.22)
project(fuselet VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Neural-network inference for TFLite and ONNX models on Linux devices")

option(BUILD_TESTING "Build the tests" ON)
option(BUILD_SHARED_LIBS "Build libfuselet.so, and not libfuselet.a" ON)
option(FUSELET_CLI "Build the fuselet command" ON)
option(FUSELET_NNAPI "Build libneuralnetworks.so" ON)
option(FUSELET_PYTHON "Build the Python package, which needs nanobind and NumPy" OFF)
option(FUSELET_KERNEL_BENCH "Build the benchmarks of the CPU kernels" OFF)
option(FUSELET_FETCH_ALL "Fetch the dependencies even where the system has them" OFF)
option(FUSELET_UNITY "Compile each folder as one file, which takes less time and more memory" OFF)
option(FUSELET_LIBFUZZER "Link the fuzzers to libFuzzer, and not to a plain seeded driver" OFF)
option(FUSELET_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Only the kernels gain from -O3, and they ask for it.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Contraction is off so that quantised results are the same bytes on every instruction set.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -ffp-contract=off
                    -ffunction-sections $<$<BOOL:${FUSELET_WERROR}>:-Werror>)
add_link_options(LINKER:--gc-sections)

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, all build folders and copies of the source share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
endif()

# The same layout on every distribution, unless a packager asks for another.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed, below the prefix")
include(GNUInstallDirs)

include(cmake/dependencies.cmake)
include(cmake/exports.cmake)
include(cmake/unity.cmake)
include(cmake/tiers.cmake)
add_subdirectory(src)
if(FUSELET_NNAPI)
  add_subdirectory(src/nnapi)
endif()
include(cmake/install.cmake)
include(cmake/package.cmake)

if(FUSELET_CLI)
  add_subdirectory(cli)
endif()
if(FUSELET_KERNEL_BENCH)
  add_subdirectory(bench/kernels)
endif()
if(FUSELET_PYTHON)
  add_subdirectory(python)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(examples/c)
    add_subdirectory(examples/cpp)
    add_subdirectory(fuzz)
  endif()
endif()
