# Joins viewer/ into one page, which src/export/html.c embeds.
file(GLOB_RECURSE viewer_sources CONFIGURE_DEPENDS viewer/*.js viewer/*.css viewer/*.html)
set(viewer_page ${PROJECT_BINARY_DIR}/generated/viewer.html)
set(viewer_joiner ${PROJECT_SOURCE_DIR}/cmake/join_viewer.cmake)
add_custom_command(OUTPUT ${viewer_page}
  COMMAND ${CMAKE_COMMAND} -Dfolder=${PROJECT_SOURCE_DIR}/viewer -Doutput=${viewer_page}
          -P ${viewer_joiner}
  DEPENDS ${viewer_sources} ${viewer_joiner}
  VERBATIM)
set_source_files_properties(src/export/html.c PROPERTIES
  OBJECT_DEPENDS ${viewer_page}
  COMPILE_DEFINITIONS VIEWER_PAGE="${viewer_page}")
# For b64_ntop.
target_link_libraries(spoor_core PUBLIC resolv)
