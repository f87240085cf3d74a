# Generates the codec of pprof's messages, which is included as "format/pprof.pb-c.h".
find_program(PROTOC_C protoc-c REQUIRED)
set(pprof_codec ${PROJECT_BINARY_DIR}/generated/format/pprof.pb-c)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${pprof_codec}.c ${pprof_codec}.h
  COMMAND ${PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR}/src
          --c_out=${PROJECT_BINARY_DIR}/generated format/pprof.proto
  DEPENDS src/format/pprof.proto
  VERBATIM)
target_sources(spoor_core PRIVATE ${pprof_codec}.c ${pprof_codec}.h)
