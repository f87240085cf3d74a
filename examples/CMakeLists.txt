# Builds the examples against an installed libspoor.
cmake_minimum_required(VERSION 4.4)
project(spoor_examples C)
find_package(spoor 0.1 REQUIRED)

foreach(name backtrace trace crash saved_stack)
  add_executable(${name} ${name}.c)
endforeach()
target_link_libraries(backtrace spoor::capture)
target_link_libraries(trace spoor::static)
target_link_libraries(crash spoor::spoor)
target_link_libraries(saved_stack spoor::spoor)
