# GoogleTest is built from source because a cross build misses its CMake package.
find_path(FUSELET_GOOGLETEST_DIR src/gtest-all.cc PATHS /usr/src/googletest/googletest
          NO_CMAKE_FIND_ROOT_PATH)
if(NOT FUSELET_GOOGLETEST_DIR)
  message(FATAL_ERROR "GoogleTest is missing. On Debian or Ubuntu: apt-get install googletest")
endif()
add_library(googletest OBJECT ${FUSELET_GOOGLETEST_DIR}/src/gtest-all.cc
                              ${FUSELET_GOOGLETEST_DIR}/src/gtest_main.cc)
target_include_directories(googletest SYSTEM PUBLIC ${FUSELET_GOOGLETEST_DIR}/include
                                             PRIVATE ${FUSELET_GOOGLETEST_DIR})
target_compile_options(googletest PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp support/*.cpp backends/cases/*.cpp)
add_executable(fuselet_tests ${sources})
target_include_directories(fuselet_tests PRIVATE .)
target_compile_options(fuselet_tests PRIVATE -O0)
target_link_libraries(fuselet_tests PRIVATE fuselet_objects googletest)

# The wider tiers' kernels on portable operations, so that their tiles run on any processor.
foreach(tier avx2 avx512 avx512_vnni avx512_bf16)
  fuselet_tier_sources(${tier} tier_sources)
  fuselet_add_tier(fuselet_emulated_${tier} ${tier} emulated_${tier} SOURCES ${tier_sources}
                   OPTIONS -DFUSELET_EMULATED -O1)
  target_link_libraries(fuselet_tests PRIVATE fuselet_emulated_${tier})
endforeach()

foreach(tier ${FUSELET_TIERS})
  fuselet_add_tier(fuselet_probe_${tier} ${tier} ${tier} SOURCES kernels/simd_probe.cpp
                   OPTIONS ${FUSELET_ISA_${tier}} -O1)
  target_link_libraries(fuselet_tests PRIVATE fuselet_probe_${tier})
endforeach()

add_test(NAME operators COMMAND fuselet_tests --gtest_brief=1 --gtest_filter=*OperatorCase*)
add_test(NAME units COMMAND fuselet_tests --gtest_brief=1 --gtest_filter=-*OperatorCase*)

add_executable(operators_page operators_page.cpp)
target_link_libraries(operators_page PRIVATE fuselet_objects)
add_test(NAME operators_page_is_current
         COMMAND sh -c "\"$0\" operators.md && diff -u \"$1\" operators.md" $<TARGET_FILE:operators_page>
                 ${PROJECT_SOURCE_DIR}/docs/operators.md)
