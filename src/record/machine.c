#include "record/machine.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

// Only the first CPU is read, as each one costs the kernel a look at its frequency.
static const char *cpu_model(Arena *arena) {
    char text[512] = "";
    SCOPED_FD int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return nullptr;
    const char *line = strstr(text, "model name");
    const char *name = line ? strstr(line, ": ") : nullptr;
    return name ? arena_copy_text(arena, name + 2, strcspn(name + 2, "\n")) : nullptr;
}

void machine_describe(Recording *recording, Arena *arena) {
    struct utsname system;
    uname(&system);
    recording->host = arena_copy_string(arena, system.nodename);
    recording->kernel_release = arena_copy_string(arena, system.release);
    recording->cpu_model = cpu_model(arena);
    recording->arch = ARCH_HOST;
    recording->start_time = clock_now();
    recording->start_clock = clock_read(CLOCK_REALTIME);
}
