# The libraries that spoor links, as the target spoor_dependencies.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(packaged REQUIRED IMPORTED_TARGET
  json-c
  libbpf
  libdeflate
  libelf
  liblzma
  libmicrohttpd
  libprotobuf-c
  libzstd
  ncursesw
)
add_library(spoor_dependencies INTERFACE)
target_link_libraries(spoor_dependencies INTERFACE PkgConfig::packaged Threads::Threads
                      iberty pfm unistring m)
