# It holds the whole engine, so that it can be dropped in alone.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(neuralnetworks SHARED ${sources})
add_library(fuselet::neuralnetworks ALIAS neuralnetworks)
target_link_libraries(neuralnetworks PRIVATE $<BUILD_INTERFACE:fuselet_objects>)
fuselet_export(neuralnetworks "ANeuralNetworks*;")
fuselet_unite(neuralnetworks)
