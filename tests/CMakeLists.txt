pkg_check_modules(fuse REQUIRED IMPORTED_TARGET fuse3)

add_executable(slowfs lab/tools/slowfs.cpp)
target_link_libraries(slowfs PRIVATE PkgConfig::fuse)
