# The programs of the GPU check, which scripts/package bundles. They need nothing of the tests.
add_executable(gpu-check assumptions.cpp bench.cpp loop.cpp main.cpp process.cpp trainings.cpp)
target_link_libraries(gpu-check PRIVATE base_program collect stall)
make_portable(gpu-check)

add_executable(driver-loop driver_loop.cpp)
target_link_libraries(driver-loop PRIVATE ${CMAKE_DL_LIBS})
make_portable(driver-loop)
