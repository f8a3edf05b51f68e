# The unit tests link the harnesses too, so that they are built, linted and run in CI.
file(GLOB harness_sources CONFIGURE_DEPENDS *.cpp)
add_library(harnesses STATIC ${harness_sources})
target_include_directories(harnesses PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(harnesses PUBLIC gnmi path_import path_rules stall stall_view store)
target_compile_definitions(harnesses PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(fuzz_driver OBJECT driver/main.cpp)
target_link_libraries(fuzz_driver PUBLIC harnesses)

if(WHYSTALL_SANITIZERS MATCHES fuzzer)
  # These two files stand in for their layers, which would bring in all the collectors.
  add_executable(fuzzer ${PROJECT_SOURCE_DIR}/agent/daemon/control/connection.cpp
                        ${PROJECT_SOURCE_DIR}/agent/feed/replay.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_driver)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
