// Keeps the static program from loading the host's shared libraries, which were built for another
// libc than the one inside it.
#include <nss.h>
#include <stddef.h>

int static_refuse_tls(void);
void *__wrap_dlopen(const char *name, int flags);

int static_refuse_tls(void) {
    enum { GNUTLS_E_UNIMPLEMENTED_FEATURE = -1250 };
    return GNUTLS_E_UNIMPLEMENTED_FEATURE;
}

void *__wrap_dlopen(const char *name, int flags) {
    (void)name;
    (void)flags;
    return nullptr;
}

// These two name services are part of libc itself.
__attribute__((constructor)) static void use_built_in_name_services(void) {
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
    __nss_configure_lookup("services", "files");
    __nss_configure_lookup("hosts", "files dns");
}
