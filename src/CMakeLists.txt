file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(kernels/.*|nnapi)/")

# The loops in these are most of the time that some models take to load or to run.
set(loops base/dtype.cpp ops/detection/suppression.cpp ops/sequence/fixed_point_lstm.cpp
          backends/cpu/elementwise/typed_loops.cpp
          backends/cpu/steps/region_step.cpp backends/cpu/steps/running_steps.cpp
          backends/cpu/steps/sampling_step.cpp backends/cpu/steps/scatter_step.cpp)
list(REMOVE_ITEM sources ${loops})
add_library(fuselet_loops OBJECT ${loops})
target_include_directories(fuselet_loops PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(fuselet_loops PUBLIC _FILE_OFFSET_BITS=64)
target_compile_options(fuselet_loops PRIVATE $<$<CONFIG:Release>:-O3> -fno-math-errno -fno-trapping-math)
target_link_libraries(fuselet_loops PUBLIC deps::fmt)
fuselet_unite(fuselet_loops src)

add_library(fuselet_objects OBJECT ${sources})
target_sources(fuselet_objects INTERFACE $<TARGET_OBJECTS:fuselet_loops>)
target_compile_definitions(fuselet_objects PRIVATE FUSELET_VERSION="${PROJECT_VERSION}")
# With this on, the FlexBuffer reader needs a symbol of the compiled library to parse text.
target_compile_definitions(fuselet_objects PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_link_libraries(fuselet_objects PUBLIC fuselet_loops deps::opencl Threads::Threads ${CMAKE_DL_LIBS}
                                      PRIVATE deps::flatbuffers deps::protozero)
include(${PROJECT_SOURCE_DIR}/cmake/tflite_schema.cmake)
# Each of these is about as much as a compiler takes in 900 MiB.
fuselet_unite(fuselet_objects src/import/onnx src/import/tflite src/backends/cpu src/backends/opencl
              "src/(ops|functions|import/common|backends/reference)" "src/(graph|passes|runtime)"
              "src/(api|base|backends$|kernels$)")

foreach(tier ${FUSELET_TIERS})
  fuselet_add_tier(fuselet_${tier} ${tier} ${tier} FOLDERS ${FUSELET_FOLDERS_${tier}}
                   OPTIONS ${FUSELET_ISA_${tier}} $<IF:$<CONFIG:Release>,-O3,-O1>)
  target_sources(fuselet_objects INTERFACE $<TARGET_OBJECTS:fuselet_${tier}>)
endforeach()

add_library(fuselet)
add_library(fuselet::fuselet ALIAS fuselet)
target_link_libraries(fuselet PRIVATE $<BUILD_INTERFACE:fuselet_objects>)
if(NOT BUILD_SHARED_LIBS)
  target_link_libraries(fuselet INTERFACE pthread ${CMAKE_DL_LIBS} m
                                          $<$<NOT:$<LINK_LANGUAGE:CXX>>:stdc++>)
endif()
fuselet_export(fuselet "fuselet_*; _ZN7fuselet*; _ZNK7fuselet*; _ZT?N7fuselet*;")
set_target_properties(fuselet PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
target_compile_features(fuselet PUBLIC cxx_std_20)
set_source_files_properties(base/format.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
