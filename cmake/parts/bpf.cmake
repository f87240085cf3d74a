# The BPF program, which clang compiles and bpftool turns into a header for the bpf source.
find_program(BPF_CLANG NAMES clang-22 clang REQUIRED NO_CMAKE_FIND_ROOT_PATH)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED NO_CMAKE_FIND_ROOT_PATH)

set(bpf_source ${PROJECT_SOURCE_DIR}/src/source/bpf/program/sampler.bpf.c)
set(bpf_object ${PROJECT_BINARY_DIR}/generated/sampler.bpf.o)
set(bpf_skeleton ${PROJECT_BINARY_DIR}/generated/sampler.skel.h)
# Linux's and libbpf's headers are those of the machine that we build for.
set(bpf_includes ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${packaged_INCLUDE_DIRS})
list(TRANSFORM bpf_includes PREPEND -idirafter)

add_custom_command(
  OUTPUT ${bpf_skeleton}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/generated
  COMMAND ${BPF_CLANG} -target bpf -mcpu=v2 -std=gnu23 -O2 -g -ffreestanding -Wall -Wextra
          $<$<BOOL:${SPOOR_WERROR}>:-Werror> -D__${CMAKE_SYSTEM_PROCESSOR}__
          -I${PROJECT_SOURCE_DIR}/src ${bpf_includes} -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
          -MD -MT ${bpf_skeleton} -MF ${bpf_object}.d -c ${bpf_source} -o ${bpf_object}.full
  COMMAND ${BPFTOOL} gen object ${bpf_object} ${bpf_object}.full
  COMMAND ${BPFTOOL} gen skeleton ${bpf_object} name sampler_bpf > ${bpf_skeleton}
  DEPENDS ${bpf_source}
  DEPFILE ${bpf_object}.d
  COMMENT "Building the BPF program"
  COMMAND_EXPAND_LISTS VERBATIM
)
target_sources(spoor_core PRIVATE ${bpf_skeleton})
