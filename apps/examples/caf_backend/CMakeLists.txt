cmake_minimum_required(VERSION 3.25)
project(caf_backend CXX)

find_package(actorflow REQUIRED)
find_library(CAF_CORE_LIBRARY caf_core REQUIRED)

add_executable(caf_backend main.cpp)
target_link_libraries(caf_backend PRIVATE actorflow::actorflow ${CAF_CORE_LIBRARY})
