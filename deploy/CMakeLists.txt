# What `cmake --install` puts where. The components are agent and gnmi.
include(GNUInstallDirs)
set(data ${CMAKE_INSTALL_DATADIR})

# The file is what the program prints for those arguments, so a cross build goes without.
function(install_printed program component path arguments)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  install(CODE "
    set(file \"\${CMAKE_INSTALL_PREFIX}/${path}\")
    cmake_path(GET file PARENT_PATH directory)
    file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${directory}\")
    execute_process(COMMAND \"$<TARGET_FILE:${program}>\" ${arguments}
                    OUTPUT_FILE \"\$ENV{DESTDIR}\${file}\" COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${file}\")"
    COMPONENT ${component})
endfunction()

function(install_program program component manual completion)
  install(TARGETS ${program} COMPONENT ${component})
  install(FILES systemd/${program}.service DESTINATION lib/systemd/system COMPONENT ${component})
  install(FILES ${program}.yml DESTINATION ${data}/whystall COMPONENT ${component})
  install_printed(${program} ${component} ${CMAKE_INSTALL_MANDIR}/man1/${program}.1 ${manual})
  set(shells bash zsh fish)
  set(files bash-completion/completions/${program} zsh/site-functions/_${program}
            fish/vendor_completions.d/${program}.fish)
  foreach(shell file IN ZIP_LISTS shells files)
    install_printed(${program} ${component} ${data}/${file} "${completion} ${shell}")
  endforeach()
endfunction()

install_program(whystall agent manual completion)
install(PROGRAMS slurm/epilog DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/whystall COMPONENT agent)
install(DIRECTORY grafana prometheus DESTINATION ${data}/whystall COMPONENT agent)
install(DIRECTORY ../docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT agent)
get_target_property(gnmi_kind whystall-gnmi TYPE)
if(gnmi_kind STREQUAL "EXECUTABLE")
  install_program(whystall-gnmi gnmi --manual --completion)
endif()

find_package(spdlog REQUIRED)
add_library(old_hosts OBJECT EXCLUDE_FROM_ALL tarball/old_hosts.cpp)
target_link_libraries(old_hosts PRIVATE spdlog::spdlog)

# Links a program for older hosts and for the libraries beside it. Unlike a RUNPATH, the old kind of
# path also serves what those libraries need.
function(make_portable program)
  target_link_libraries(${program} PRIVATE old_hosts)
  target_link_options(${program} PRIVATE LINKER:--as-needed,--disable-new-dtags)
  set_target_properties(${program} PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                        INSTALL_RPATH "$ORIGIN/../lib/whystall")
endfunction()

# The tarball's whystall, from the same objects.
add_executable(whystall-portable EXCLUDE_FROM_ALL)
target_link_libraries(whystall-portable PRIVATE option_tree)
make_portable(whystall-portable)
