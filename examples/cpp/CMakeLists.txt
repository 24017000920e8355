cmake_minimum_required(VERSION 3.22)
project(fuselet_example LANGUAGES CXX)

if(NOT TARGET fuselet::fuselet)
  find_package(fuselet REQUIRED)
endif()
add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE fuselet::fuselet)
