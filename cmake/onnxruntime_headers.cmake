# Defines deps::onnxruntime, the C headers of ONNX Runtime 1.23 or later. They come from the system,
# or else from conda-forge's package, since the wheels lack them. They serve every architecture.

if(NOT FUSELET_FETCH_ALL)
  find_path(FUSELET_onnxruntime_INCLUDE_DIR onnxruntime_ep_c_api.h PATHS /usr/include
            PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endif()
set(headers ${FUSELET_onnxruntime_INCLUDE_DIR})

if(NOT headers)
  set(package onnxruntime-cpp-1.24.2-hc421db2_0_cpu)
  set(sha256 b7bfb985994f2fd5efec3e513e07f4ee54b5b452db93f9e3c377fbffc4a1561c)
  set(folder ${PROJECT_BINARY_DIR}/_deps/${package})
  set(headers ${folder}/include/onnxruntime/core/session)
  if(NOT EXISTS ${headers}/onnxruntime_ep_c_api.h)
    message(STATUS "ONNX Runtime's headers are not installed, so ${package} is fetched")
    file(DOWNLOAD https://conda.anaconda.org/conda-forge/linux-64/${package}.conda
         ${folder}/package.zip STATUS status INACTIVITY_TIMEOUT 30)
    file(SHA256 ${folder}/package.zip found)
    if(NOT found STREQUAL sha256)
      # The rest of Fuselet still builds on a machine without a network.
      set(severity WARNING)
      if(FUSELET_WERROR)
        set(severity FATAL_ERROR)
      endif()
      message(${severity} "The provider for ONNX Runtime is not built, since ${package} did not "
              "arrive whole (${status}). Name its headers in FUSELET_onnxruntime_INCLUDE_DIR.")
      return()
    endif()
    file(ARCHIVE_EXTRACT INPUT ${folder}/package.zip DESTINATION ${folder})
    file(ARCHIVE_EXTRACT INPUT ${folder}/pkg-${package}.tar.zst DESTINATION ${folder}
         PATTERNS include/*)
    file(REMOVE ${folder}/package.zip ${folder}/pkg-${package}.tar.zst)
  endif()
endif()

add_library(deps::onnxruntime INTERFACE IMPORTED GLOBAL)
target_include_directories(deps::onnxruntime INTERFACE ${headers})
