# Man pages and shell completions, written by a program that is linked with the subcommands' tables.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

file(GLOB generator_sources CONFIGURE_DEPENDS packaging/manual/*.c)
add_executable(generate_manual ${generator_sources})
target_link_libraries(generate_manual PRIVATE spoor_commands)

set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${share}/man/man1/spoor.1
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND generate_manual ${PROJECT_SOURCE_DIR}/include/spoor/spoor.h ${share}
  DEPENDS generate_manual include/spoor/spoor.h
  COMMENT "Generating man pages and completions")
add_custom_target(manual ALL DEPENDS ${share}/man/man1/spoor.1)
install(DIRECTORY ${share}/ TYPE DATA)
