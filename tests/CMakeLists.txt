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
target_compile_definitions(fuselet_tests PRIVATE FUSELET_DEMO="${PROJECT_SOURCE_DIR}/examples/shapes")
target_link_libraries(fuselet_tests PRIVATE fuselet_objects googletest)
fuselet_unite(fuselet_tests)

# The x86 tiers' kernels on portable operations, so that their tiles run on any processor. They would
# take too long under an emulator.
if(NOT CMAKE_CROSSCOMPILING)
  # The sanitizers see the same source in the real tiers, and would take very long to compile these.
  set(emulation -DFUSELET_EMULATED -O1 -fno-sanitize=all)
  foreach(tier avx2 avx512 avx512_vnni amx)
    fuselet_add_tier(fuselet_emulated_${tier} ${tier} emulated_${tier}
                     FOLDERS ${FUSELET_FOLDERS_${tier}} OPTIONS ${emulation})
    target_link_libraries(fuselet_tests PRIVATE fuselet_emulated_${tier})
  endforeach()
  fuselet_add_tier(fuselet_emulated_bf16 avx512_vnni emulated_bf16 FOLDERS bfloat
                   OPTIONS ${emulation})
  target_link_libraries(fuselet_tests PRIVATE fuselet_emulated_bf16)
  set_source_files_properties(support/tiers.cpp PROPERTIES COMPILE_DEFINITIONS FUSELET_EMULATED_TIERS)
endif()

foreach(tier ${FUSELET_TIERS})
  fuselet_add_tier(fuselet_probe_${tier} ${tier} ${tier} SOURCES kernels/simd_probe.cpp
                   OPTIONS ${FUSELET_ISA_${tier}} -O1)
  target_link_libraries(fuselet_tests PRIVATE fuselet_probe_${tier})
endforeach()

if(CMAKE_CROSSCOMPILING AND CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(cpus cortex-a53 cortex-a76 max)
  set(tiers neon dotprod i8mm)
  foreach(cpu tier IN ZIP_LISTS cpus tiers)
    add_test(NAME ${cpu} COMMAND fuselet_tests --gtest_brief=1)
    set_tests_properties(${cpu} PROPERTIES ENVIRONMENT "QEMU_CPU=${cpu};FUSELET_TEST_TIER=${tier}")
  endforeach()
else()
  add_test(NAME operators COMMAND fuselet_tests --gtest_brief=1 --gtest_filter=*OperatorCase*)
  add_test(NAME units COMMAND fuselet_tests --gtest_brief=1 --gtest_filter=-*OperatorCase*:*Opencl*)
  foreach(shard 0 1)
    add_test(NAME opencl_${shard} COMMAND fuselet_tests --gtest_brief=1 --gtest_filter=*Opencl*)
    set_tests_properties(opencl_${shard} PROPERTIES
                         ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_executable(operators_page operators_page.cpp)
  target_link_libraries(operators_page PRIVATE fuselet_objects)
  add_test(NAME operators_page_is_current
           COMMAND sh -c "\"$0\" operators.md && diff -u \"$1\" operators.md" $<TARGET_FILE:operators_page>
                   ${PROJECT_SOURCE_DIR}/docs/operators.md)
endif()
