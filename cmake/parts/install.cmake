# What is installed besides the program, the library and the manual.
install(FILES LICENSE TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

install(CODE "set(bindir \"${CMAKE_INSTALL_BINDIR}\")" SCRIPT packaging/install-unit.cmake)
