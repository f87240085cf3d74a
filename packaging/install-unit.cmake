# Run at install time, when the prefix that the systemd unit must name is known.
file(READ "${CMAKE_CURRENT_LIST_DIR}/spoor-serve.service" unit)
cmake_path(APPEND CMAKE_INSTALL_PREFIX "${bindir}" spoor OUTPUT_VARIABLE program)
string(REPLACE /usr/bin/spoor "${program}" unit "${unit}")
set(path "${CMAKE_INSTALL_PREFIX}/lib/systemd/system/spoor-serve.service")
message(STATUS "Installing: $ENV{DESTDIR}${path}")
file(WRITE "$ENV{DESTDIR}${path}" "${unit}")
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${path}")
