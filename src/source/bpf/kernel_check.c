#include "source/bpf/kernel_check.h"

#include <linux/version.h>
#include <sys/utsname.h>

#include "base/file.h"

static unsigned parse_version(const char *text) {
    unsigned long parts[3] = {};
    char *at = (char *)text;
    for (size_t i = 0; i < COUNT_OF(parts) && (!i || *at++ == '.'); i++)
        parts[i] = strtoul(at, &at, 10);
    return KERNEL_VERSION(parts[0], parts[1], parts[2]);
}

// Debian and Ubuntu call every patch level X.Y.0, and give the real one elsewhere.
static unsigned real_version(const char *release, const char *version, const char *signature) {
    const char *debian = strstr(version, " Debian ");
    const char *upstream = strrchr(signature, ' ');
    unsigned named = parse_version(release);
    unsigned told = debian     ? parse_version(debian + strlen(" Debian "))
                    : upstream ? parse_version(upstream + 1)
                               : 0;
    return told >> 8 == named >> 8 ? MAX(told, named) : named;
}

// A freeze cannot be probed for, so this is the one place that compares versions.
Error *bpf_check_kernel(const char *release, const char *version, const char *signature) {
    unsigned real = real_version(release, version, signature);
    if ((real >= KERNEL_VERSION(5, 19, 0) && real < KERNEL_VERSION(6, 1, 36)) ||
        (real >= KERNEL_VERSION(6, 2, 0) && real < KERNEL_VERSION(6, 3, 10)))
        return error_new("reading stacks from BPF can freeze Linux %s; update to 6.1.36 or a later "
                         "6.1, or to 6.3.10 or later",
                         release);
    return nullptr;
}

Error *bpf_check_running_kernel(void) {
    struct utsname system = {};
    uname(&system);
    SCOPED_VECTOR Buffer signature = {};
    error_free(file_read_all("/proc/version_signature", KIB, &signature));
    return bpf_check_kernel(system.release, system.version, buffer_as_string(&signature));
}
