cmake_minimum_required(VERSION 3.22)
project(fuselet_c_example LANGUAGES C)

if(NOT TARGET fuselet::fuselet)
  find_package(fuselet REQUIRED)
endif()
add_executable(classify_c classify.c)
target_link_libraries(classify_c PRIVATE fuselet::fuselet)
