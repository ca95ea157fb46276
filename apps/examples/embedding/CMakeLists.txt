cmake_minimum_required(VERSION 3.25)
project(embedding CXX)

# Or build it with this project: -DACTORFLOW_GIT=URL.
if(ACTORFLOW_GIT)
  include(FetchContent)
  FetchContent_Declare(actorflow GIT_REPOSITORY "${ACTORFLOW_GIT}" GIT_TAG HEAD)
  FetchContent_MakeAvailable(actorflow)
else()
  find_package(actorflow REQUIRED)
endif()

add_executable(embedding main.cpp)
target_link_libraries(embedding PRIVATE actorflow::actorflow)
