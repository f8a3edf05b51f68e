find_package(GTest REQUIRED)
pkg_check_modules(fuse REQUIRED IMPORTED_TARGET fuse3)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf zlib)

add_subdirectory(fuzz)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(unit_tests PRIVATE harnesses cli gnmi GTest::gmock_main)
target_compile_definitions(unit_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(recording lab/tools/recording.cpp)
target_link_libraries(recording PRIVATE store)

add_executable(slowfs lab/tools/slowfs.cpp)
target_link_libraries(slowfs PRIVATE PkgConfig::fuse)

add_executable(rdma_sysfs lab/tools/rdma_sysfs.cpp)
target_link_libraries(rdma_sysfs PRIVATE PkgConfig::fuse)

add_executable(crowd lab/tools/crowd.cpp)

add_executable(pingpong lab/tools/pingpong.cpp)

add_executable(tight_loop lab/tools/tight_loop.cpp)

add_executable(empty_hooks lab/tools/empty_hooks.cpp)
target_link_libraries(empty_hooks PRIVATE ${LIBBPF} PkgConfig::libelf)

# Under the names of the libraries that they stand in for.
function(add_stand_in name file)
  add_library(stand_in_${name} SHARED lab/stand_in/${name}.cpp)
  set_target_properties(stand_in_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${file} SUFFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_in)
endfunction()
add_stand_in(driver libcuda.so.1)
add_stand_in(runtime libcudart.so.13)
add_stand_in(nvml libnvidia-ml.so.1)
target_link_libraries(stand_in_runtime PRIVATE stand_in_driver)

add_dependencies(unit_tests stand_in_runtime stand_in_nvml)
target_compile_definitions(unit_tests PRIVATE STAND_IN_RUNTIME="$<TARGET_FILE:stand_in_runtime>"
                           STAND_IN_NVML="$<TARGET_FILE:stand_in_nvml>")

add_executable(cuda_leaver lab/tools/cuda_leaver.cpp)
target_link_libraries(cuda_leaver PRIVATE stand_in_runtime stand_in_driver)

# A test links it, where there is a CUDA toolkit.
add_library(cuda_calls STATIC lab/tools/cuda_calls.cpp)
set_target_properties(cuda_calls PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_in)

add_custom_target(lab_tools DEPENDS crowd cuda_calls cuda_leaver empty_hooks pingpong recording
                                    slowfs stand_in_nvml stand_in_runtime tight_loop)

add_stand_in(mlx5_ethtool libmlx5_ethtool.so)
add_dependencies(lab_tools rdma_sysfs stand_in_mlx5_ethtool)
