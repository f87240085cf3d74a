# libspoor, shared and static, from the same objects as the program.
file(GLOB capture_sources CONFIGURE_DEPENDS src/library/capture/*.c)
file(GLOB library_sources CONFIGURE_DEPENDS src/library/*.c)
list(FILTER capture_sources EXCLUDE REGEX "/backtrace\\.c$")
add_library(library_support STATIC ${capture_sources})
add_library(library_capture OBJECT src/library/capture/backtrace.c)
add_library(library_rest OBJECT ${library_sources})
foreach(target library_support library_capture library_rest)
  target_include_directories(${target} PUBLIC include)
  target_link_libraries(${target} PUBLIC spoor_core)
endforeach()

# The archive has two members, each linked with all of our code that it needs and with every other
# name made local. So none clashes with the user's, and capturing alone draws in no other library.
# The compiler's own folders come first, as they do for the program.
find_library(IBERTY_ARCHIVE libiberty.a HINTS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
foreach(member capture rest)
  set(object ${PROJECT_BINARY_DIR}/spoor_${member}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_LINKER} -r --unique -o ${object} $<TARGET_OBJECTS:library_${member}>
            $<TARGET_FILE:library_support> $<TARGET_FILE:spoor_core> ${IBERTY_ARCHIVE}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=spoor_* ${object}
    DEPENDS $<TARGET_OBJECTS:library_${member}> library_support spoor_core
    COMMENT "Linking spoor_${member}.o" COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND members ${object})
endforeach()
add_library(spoor_static STATIC ${members})
set_target_properties(spoor_static PROPERTIES OUTPUT_NAME spoor LINKER_LANGUAGE C)

# What the second member needs, in the order that a static link wants.
set(SPOOR_PRIVATE_LIBRARIES elf deflate zstd lzma z unistring)
list(JOIN SPOOR_PRIVATE_LIBRARIES " -l" private_flags)

# Bound at load, since lazy binding needs more stack than a signal handler may have.
add_library(spoor_shared SHARED ${members})
add_dependencies(spoor_shared spoor_static) # both make the members
target_link_libraries(spoor_shared PRIVATE ${SPOOR_PRIVATE_LIBRARIES})
target_link_options(spoor_shared PRIVATE -Wl,-z,now,-z,nodelete)
set_target_properties(spoor_shared PROPERTIES OUTPUT_NAME spoor LINKER_LANGUAGE C
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
include(CMakePackageConfigHelpers)
configure_file(packaging/spoor.pc.in spoor.pc @ONLY)
configure_file(packaging/spoor-config.cmake.in package/spoor-config.cmake @ONLY)
write_basic_package_version_file(package/spoor-config-version.cmake COMPATIBILITY SameMajorVersion)

install(TARGETS spoor_shared spoor_static)
install(DIRECTORY include/spoor TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/spoor.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/spoor)
