cmake_minimum_required(VERSION 4.4)
project(spoor VERSION 0.1.0 LANGUAGES C)

set(least_GNU 16)
set(least_Clang 22)
if(CMAKE_C_COMPILER_VERSION VERSION_LESS "${least_${CMAKE_C_COMPILER_ID}}")
  message(FATAL_ERROR "${CMAKE_C_COMPILER} is version ${CMAKE_C_COMPILER_VERSION}, and spoor needs "
          "GCC ${least_GNU} or Clang ${least_Clang}. Run `make clean`, then `make CC=COMPILER`.")
endif()

set(SPOOR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(SPOOR_TESTS "Build the unit tests" OFF)
option(SPOOR_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include(GNUInstallDirs)

add_compile_definitions(_GNU_SOURCE SPOOR_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla
                    -Wno-missing-field-initializers -Wno-format-nonliteral -fstack-protector-strong
                    -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
add_link_options(-Wl,--as-needed,--build-id,--gc-sections,-z,relro)
if(SPOOR_WERROR)
  add_compile_options(-Werror)
endif()
if(SPOOR_SANITIZE)
  add_compile_options(-fsanitize=${SPOOR_SANITIZE} -fno-sanitize-recover=all -O1)
  add_link_options(-fsanitize=${SPOOR_SANITIZE})
endif()

include(cmake/dependencies.cmake)

# Everything but the command line, so that the program and the tests share one build of it.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|library)/|\\.bpf\\.c$")
add_library(spoor_core STATIC ${core_sources})
target_include_directories(spoor_core PUBLIC src ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(spoor_core PUBLIC spoor_dependencies)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(spoor_commands OBJECT ${cli_sources})
target_link_libraries(spoor_commands PUBLIC spoor_core)
add_executable(spoor src/cli/main.c)
target_link_libraries(spoor PRIVATE spoor_commands)
install(TARGETS spoor)

# Each part that needs more than a C compiler has a file of its own.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

if(SPOOR_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
