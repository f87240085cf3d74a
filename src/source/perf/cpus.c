#include "source/perf/cpus.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/file.h"

Error *cpus_read(const char *path, U32Vector *cpus) {
    SCOPED_VECTOR Buffer text = {};
    TRY(file_read_all(path, MIB, &text));
    cpus->count = 0;
    for (char *at = buffer_as_string(&text); isdigit((unsigned char)*at); at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < UINT16_MAX; cpu++)
            VECTOR_PUSH(cpus, (uint32_t)cpu);
    }
    return nullptr;
}

Error *cpus_online(U32Vector *cpus) {
    return error_cure(cpus_read("/sys/devices/system/cpu/online", cpus), "mount sysfs on /sys");
}

// The folder is removed as the CPU goes, and sysfs does not reuse inode numbers.
uint64_t cpu_incarnation(uint32_t cpu) {
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}
