# Each tests/fuzz/fuzz_NAME.c is one libFuzzer program, which scripts/fuzz builds and runs.
# A build with tests compiles them too, so that they keep up with the code.
option(SPOOR_FUZZ "Link the fuzz targets; needs clang, and fuzzer-no-link in SPOOR_SANITIZE" OFF)

file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  if(SPOOR_FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  elseif(SPOOR_TESTS)
    add_library(${name} OBJECT ${source})
  else()
    break()
  endif()
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(${name} PRIVATE spoor_core)
endforeach()
