// Saves the registers and stack of a sleeping child, as a sampler would, and unwinds them.
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spoor/spoor.h>
#include <string.h>
#include <unistd.h>

// For a thread in a system call, this file ends with its sp and pc.
static bool sample_sleeper(pid_t pid, spoor_sample *sample) {
    static char stack[1 << 16];
    char path[64];
    char line[256] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/syscall", pid);
    int fd = open(path, O_RDONLY);
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || close(fd) != 0 || !strchr(line, ' '))
        return false;
    uint64_t pc = strtoumax(strrchr(line, ' '), nullptr, 16);
    *strrchr(line, ' ') = 0;
    uint64_t sp = strtoumax(strrchr(line, ' '), nullptr, 16);

    (void)snprintf(path, sizeof path, "/proc/%d/mem", pid);
    fd = open(path, O_RDONLY);
    ssize_t size = pread(fd, stack, sizeof stack, (off_t)sp);
    close(fd);
    *sample = (spoor_sample){pid, spoor_registers_of(SPOOR_CPU_NATIVE, pc, sp, 0), stack, size, 0};
    return size > 0;
}

static bool show_step(const spoor_step *step, void *context) {
    (void)context;
    printf("frame %zu: pc %#" PRIx64 ", sp %#" PRIx64 "\n", step->depth, step->address, step->sp);
    return true;
}

int main(void) {
    pid_t child = fork();
    if (child <= 0)
        return child < 0 || sleep(60);
    spoor_sample sample = {};
    for (int tries = 0; tries < 1000 && (usleep(10000), !sample_sleeper(child, &sample)); tries++)
        continue;

    spoor_unwinder *unwinder;
    spoor_trace *trace = nullptr;
    spoor_error *error = spoor_unwinder_create(nullptr, &unwinder);
    if (!error)
        error = spoor_unwind(unwinder, &sample, 0, show_step, nullptr, nullptr);
    if (!error)
        error = spoor_unwind_trace(unwinder, &sample, 0, &trace);
    if (!error)
        error = spoor_trace_print(trace, stdout);
    if (error)
        printf("%s\n", spoor_error_message(error));
    spoor_error_free(error);
    spoor_trace_free(trace);
    spoor_unwinder_free(unwinder);
    kill(child, SIGKILL);
    return 0;
}
