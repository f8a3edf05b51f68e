find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_package(tl-expected REQUIRED)
find_package(yaml-cpp REQUIRED)
pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf zlib)
pkg_check_modules(packing REQUIRED IMPORTED_TARGET libzstd zlib)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd gnutls)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_path(CURL_HEADERS curl/curl.h REQUIRED) # the library is loaded at run time
find_path(PROTOZERO_HEADERS protozero/pbf_writer.hpp REQUIRED)
# Static, since distributions ship versions too old to load our programs.
find_library(LIBBPF libbpf.a REQUIRED)

# A layer is a library made of a folder, with the subfolders that are not layers themselves. It may
# include only from the layers that USES leads to. A PURE one never touches the machine.
# scripts/check_layers.py reads both from here.
file(STRINGS CMakeLists.txt layers REGEX "^add_layer")
list(TRANSFORM layers REPLACE "^add_layer.([a-z/]+).*" "\\1")

function(add_layer folder)
  cmake_parse_arguments(ARG "PURE" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main.cpp$|^gnmi/grpc/")
  foreach(other IN LISTS layers)
    if(other MATCHES "^${folder}/")
      list(FILTER sources EXCLUDE REGEX "^${other}/")
    endif()
  endforeach()
  string(REPLACE / _ name ${folder})
  list(TRANSFORM ARG_USES REPLACE / _)
  if(NOT sources)
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE ${ARG_USES} ${ARG_LINKS})
    return()
  endif()
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PUBLIC ${ARG_USES} ${ARG_LINKS})
  set_target_properties(${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH batch)
    string(REPLACE / _ batch ${batch})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()

# What the products share.
add_layer(base LINKS fmt::fmt tl::expected Threads::Threads)
add_layer(base/program USES base LINKS CLI11::CLI11 spdlog::spdlog)
add_layer(frame PURE USES base)
add_layer(view PURE USES frame LINKS nlohmann_json::nlohmann_json)
add_layer(metrics PURE USES frame LINKS PkgConfig::prometheus)
add_layer(host USES frame LINKS nlohmann_json::nlohmann_json spdlog::spdlog)

# The products' types, rules and views.
add_layer(path/model PURE USES frame)
add_layer(path/rules PURE USES path/model)
add_layer(path/view PURE USES path/model view)
add_layer(path/series PURE USES path/model metrics)
add_layer(stall/model PURE USES path/model)
add_layer(stall/track PURE USES frame)
add_layer(stall PURE USES stall/model stall/track)
add_layer(stall/view PURE USES stall/model path/view)
add_layer(stall/series PURE USES stall metrics)
add_layer(cluster/model PURE USES stall/model)
add_layer(cluster/queries PURE USES cluster/model path/series stall/series
          LINKS nlohmann_json::nlohmann_json)
add_layer(cluster/summaries PURE USES cluster/model LINKS nlohmann_json::nlohmann_json)
add_layer(cluster/rules PURE USES cluster/model)
add_layer(cluster/view PURE USES cluster/model stall/view)

# What reads the machine, the network and files.
add_layer(store USES stall LINKS PkgConfig::packing)
add_layer(config USES host stall/model LINKS yaml-cpp)
add_layer(http USES config LINKS PkgConfig::microhttpd PkgConfig::packing spdlog::spdlog
          ${CMAKE_DL_LIBS})
add_layer(metrics/publish USES metrics http base/program)
add_layer(path/import USES path/model LINKS nlohmann_json::nlohmann_json)
add_layer(path/probe USES path/model host)
add_layer(path/live USES path/probe path/rules config LINKS spdlog::spdlog)
add_layer(path/mesh USES path/probe config LINKS spdlog::spdlog)
add_layer(cluster/client USES cluster/queries cluster/summaries http)
add_layer(collect USES config path/probe LINKS skeletons ${LIBBPF} PkgConfig::libelf spdlog::spdlog
          ${CMAKE_DL_LIBS})
add_layer(feed USES collect stall store)

# The programs.
add_layer(daemon USES feed metrics/publish path/live path/mesh path/series stall/series)
add_layer(cli USES daemon cluster/client cluster/rules cluster/view path/import)

add_library(option_tree OBJECT cli/main.cpp)
target_link_libraries(option_tree PUBLIC cli)
add_executable(whystall)
target_link_libraries(whystall PRIVATE option_tree)

# gnmi/grpc/ goes into whystall-gnmi alone, so that all else builds where gRPC is not installed.
add_layer(gnmi USES metrics/publish LINKS nlohmann_json::nlohmann_json)
find_library(LIBGRPC grpc)
find_library(LIBGPR gpr)
if(LIBGRPC AND LIBGPR)
  add_executable(whystall-gnmi gnmi/grpc/call.cpp gnmi/grpc/grpc_transport.cpp gnmi/grpc/main.cpp)
  target_link_libraries(whystall-gnmi PRIVATE gnmi ${LIBGRPC} ${LIBGPR})
else()
  add_custom_target(whystall-gnmi COMMAND echo "whystall-gnmi needs gRPC's development files"
                    COMMAND false VERBATIM)
endif()
