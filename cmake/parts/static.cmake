# SPOOR_STATIC links the program with no shared library at all.
option(SPOOR_STATIC "Link spoor statically" OFF)
if(NOT SPOOR_STATIC)
  return()
endif()

# Debian builds libmicrohttpd with GnuTLS, which cannot be linked statically. spoor never asks for
# TLS, so each of those functions becomes one that refuses.
execute_process(COMMAND ${CMAKE_NM} -u ${packaged_libmicrohttpd_LIBDIR}/libmicrohttpd.a
                OUTPUT_VARIABLE undefined ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "gnutls_[a-z0-9_]+" tls_functions "${undefined}")
list(REMOVE_DUPLICATES tls_functions)
list(TRANSFORM tls_functions REPLACE "(.+)" "-Wl,--defsym=\\1=static_refuse_tls")

# A .a in place of each .so that pkg-config found, and then what those archives need in turn.
get_target_property(libraries PkgConfig::packaged INTERFACE_LINK_LIBRARIES)
list(TRANSFORM libraries REPLACE "\\.so$" ".a")
set_target_properties(PkgConfig::packaged PROPERTIES INTERFACE_LINK_LIBRARIES
                      "-Wl,--start-group;${libraries};bz2;z;-Wl,--end-group")

target_compile_definitions(spoor_core PRIVATE SPOOR_STATIC)
target_sources(spoor PRIVATE packaging/static/self_contained.c)
target_link_options(spoor PRIVATE -static-pie -s -Wl,--wrap=dlopen ${tls_functions})
