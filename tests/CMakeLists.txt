find_package(GTest REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(fuse REQUIRED IMPORTED_TARGET fuse3)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf zlib)

add_library(test_support STATIC support/capture.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC model PRIVATE nlohmann_json::nlohmann_json)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE test_support service view import GTest::gmock_main)
target_compile_definitions(unit_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(capture lab/tools/capture.cpp)
target_link_libraries(capture PRIVATE test_support service view)

add_executable(slowfs lab/tools/slowfs.cpp)
target_link_libraries(slowfs PRIVATE PkgConfig::fuse)

add_executable(pingpong lab/tools/pingpong.cpp)

add_executable(empty_hooks lab/tools/empty_hooks.cpp)
target_link_libraries(empty_hooks PRIVATE ${LIBBPF} PkgConfig::libelf)

add_custom_target(lab_tools DEPENDS capture empty_hooks slowfs pingpong)
