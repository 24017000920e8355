file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(fuselet_nnapi_objects OBJECT ${sources})
target_link_libraries(fuselet_nnapi_objects PRIVATE fuselet_objects)
fuselet_unite(fuselet_nnapi_objects)

# It holds the whole engine, so that it can be dropped in alone.
add_library(neuralnetworks SHARED)
add_library(fuselet::neuralnetworks ALIAS neuralnetworks)
target_link_libraries(neuralnetworks PRIVATE $<BUILD_INTERFACE:fuselet_nnapi_objects>
                                             $<BUILD_INTERFACE:fuselet_objects>)
fuselet_export(neuralnetworks "ANeuralNetworks*;")
