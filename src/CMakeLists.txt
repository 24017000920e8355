file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/kernels/(real|integer|bfloat)/[^/]*$")

add_library(fuselet_objects OBJECT ${sources})
target_include_directories(fuselet_objects PUBLIC ${PROJECT_SOURCE_DIR}/include .)
target_compile_definitions(fuselet_objects PUBLIC _FILE_OFFSET_BITS=64)
target_link_libraries(fuselet_objects PUBLIC deps::fmt Threads::Threads
                                      PRIVATE deps::flatbuffers deps::protozero)
include(${PROJECT_SOURCE_DIR}/cmake/tflite_schema.cmake)

foreach(tier ${FUSELET_TIERS})
  fuselet_tier_sources(${tier} tier_sources)
  fuselet_add_tier(fuselet_${tier} ${tier} ${tier} SOURCES ${tier_sources}
                   OPTIONS ${FUSELET_ISA_${tier}} $<IF:$<CONFIG:Release>,-O3,-O1>)
  target_sources(fuselet_objects INTERFACE $<TARGET_OBJECTS:fuselet_${tier}>)
endforeach()

add_library(fuselet SHARED)
add_library(fuselet::fuselet ALIAS fuselet)
target_link_libraries(fuselet PRIVATE $<BUILD_INTERFACE:fuselet_objects>)
target_include_directories(fuselet PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                          $<INSTALL_INTERFACE:include>)
target_compile_features(fuselet PUBLIC cxx_std_20)
set_source_files_properties(api/load.cpp PROPERTIES COMPILE_DEFINITIONS FUSELET_VERSION="${PROJECT_VERSION}")
# The loops in these are most of the time that some models take to load or to run.
set_source_files_properties(base/dtype.cpp ops/quantized_lstm.cpp PROPERTIES
                            COMPILE_OPTIONS -ftree-vectorize)
