# Each tests/unit/test_NAME.c is one cmocka program. Helpers in tests/unit/support/ serve them all.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

file(GLOB support_sources CONFIGURE_DEPENDS unit/support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC unit)
target_link_libraries(test_support PUBLIC spoor_core PkgConfig::cmocka)

add_custom_target(unit_tests)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Each tests/tools/NAME.c is a program that end-to-end tests or benchmarks run, built on the core.
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.c)
foreach(source ${tool_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE spoor_core PkgConfig::libdw)
endforeach()
