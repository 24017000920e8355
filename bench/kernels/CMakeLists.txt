add_executable(fuselet_kernel_bench main.cpp trials.cpp)
target_link_libraries(fuselet_kernel_bench PRIVATE fuselet_objects)
target_compile_definitions(fuselet_kernel_bench PRIVATE FMT_HEADER_ONLY)
add_executable(fuselet_overhead_bench overhead.cpp)
target_link_libraries(fuselet_overhead_bench PRIVATE fuselet::fuselet)
set_target_properties(fuselet_kernel_bench fuselet_overhead_bench PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

foreach(tier ${FUSELET_TIERS})
  fuselet_add_tier(fuselet_peak_${tier} ${tier} ${tier} SOURCES peak.cpp
                   OPTIONS ${FUSELET_ISA_${tier}} -O3)
  target_link_libraries(fuselet_kernel_bench PRIVATE fuselet_peak_${tier})
endforeach()
