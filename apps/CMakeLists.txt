file(GLOB sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(actorflow_apps ${sources})
set_target_properties(actorflow_apps PROPERTIES OUTPUT_NAME actorflow)
target_include_directories(actorflow_apps PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(actorflow_apps PRIVATE actorflow::actorflow CLI11::CLI11 fmt::fmt
                      nlohmann_json::nlohmann_json Threads::Threads)
set_source_files_properties(command/main.cpp PROPERTIES
                            COMPILE_DEFINITIONS "ACTORFLOW_VERSION=\"${PROJECT_VERSION}\"")

if(PROJECT_IS_TOP_LEVEL)
  add_executable(deep-lstm examples/deep_lstm.cpp)
  target_link_libraries(deep-lstm PRIVATE actorflow::actorflow)
  add_executable(actorflow-bench bench/actorflow_peer.cpp)
  target_link_libraries(actorflow-bench PRIVATE actorflow::actorflow fmt::fmt)
  add_executable(actorflow-bench-input bench/input_peer.cpp)
  target_link_libraries(actorflow-bench-input PRIVATE actorflow::actorflow fmt::fmt)
endif()
