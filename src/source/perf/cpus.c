#include "source/perf/cpus.h"

#include <ctype.h>

#include "base/file.h"

Error *cpus_read(const char *path, U32Vector *cpus) {
    SCOPED_VECTOR Buffer text = {0};
    TRY(file_read_all(path, MIB, &text));
    cpus->count = 0;
    for (char *at = buffer_as_string(&text); isdigit((unsigned char)*at); at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < UINT16_MAX; cpu++)
            VECTOR_PUSH(cpus, (uint32_t)cpu);
    }
    return NULL;
}

Error *cpus_online(U32Vector *cpus) {
    return error_cure(cpus_read("/sys/devices/system/cpu/online", cpus), "mount sysfs on /sys");
}

bool cpus_contain(const U32Vector *cpus, uint32_t cpu) {
    VECTOR_FOR_EACH(member, cpus) {
        if (*member == cpu)
            return true;
    }
    return false;
}
