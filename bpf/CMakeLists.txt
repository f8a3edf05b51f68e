find_program(BPF_CLANG NAMES clang-16 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(bpf_arch arm64)
else()
  set(bpf_arch x86)
endif()

# Compiles NAME.bpf.c into NAME.skel.h, which embeds the object.
function(add_skeleton name)
  add_custom_command(
    OUTPUT ${name}.skel.h
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Werror -D__TARGET_ARCH_${bpf_arch}
            -I${CMAKE_CURRENT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include
            -I${PROJECT_SOURCE_DIR}/vmlinux -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
            -MD -MF ${name}.d -MT ${name}.skel.h
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c -o ${name}.debug.o
    # Linking drops the DWARF and keeps the BTF.
    COMMAND ${BPFTOOL} gen object ${name}.o ${name}.debug.o
    COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${name}_bpf > ${name}.skel.tmp
    COMMAND ${CMAKE_COMMAND} -E rename ${name}.skel.tmp ${name}.skel.h
    DEPENDS ${name}.bpf.c
    DEPFILE ${name}.d
    COMMENT "Building BPF skeleton ${name}"
    VERBATIM)
endfunction()

file(GLOB subjects CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.bpf.c)
list(TRANSFORM subjects REPLACE "[.]bpf[.]c$" "")
foreach(subject ${subjects})
  add_skeleton(${subject})
endforeach()

list(TRANSFORM subjects APPEND .skel.h)
add_library(skeletons INTERFACE ${subjects})
target_include_directories(skeletons SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
