cmake_minimum_required(VERSION 3.25)
project(whystall LANGUAGES CXX)

option(WHYSTALL_WERROR "Treat warnings as errors" OFF)
option(WHYSTALL_TESTS "Build the unit tests and the fault lab's tools" OFF)
set(WHYSTALL_SANITIZERS "" CACHE STRING "Such as address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the time of the compiler and of clang-tidy goes on headers, so each folder is compiled
# as one batch. Names in anonymous namespaces must therefore differ within a folder.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

# Designated initialisers leave out fields on purpose. A switch that leaves out an enumerator is
# always an error, since is_known() and others rely on that to be complete.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers -Werror=switch
                    -fstack-protector-strong -D_GLIBCXX_ASSERTIONS)
add_link_options(-Wl,-z,relro,-z,now)
if(WHYSTALL_WERROR)
  add_compile_options(-Werror)
endif()
if(WHYSTALL_SANITIZERS)
  add_compile_options(-fsanitize=${WHYSTALL_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${WHYSTALL_SANITIZERS})
endif()

find_package(PkgConfig REQUIRED)

add_subdirectory(bpf)
add_subdirectory(agent)
add_subdirectory(deploy)
add_subdirectory(tests/gpu_check EXCLUDE_FROM_ALL)
if(WHYSTALL_TESTS)
  add_subdirectory(tests)
endif()
