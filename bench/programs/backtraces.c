// Usage: backtraces [plugin LIBRARY] warm | signal | cold WAY | saved. Prints "way seconds" lines,
// of CPU time. LIBRARY is this program, built as one.
//
// The call paths are random walks, 10 to 70 deep, among 256 functions with frames of many sizes.
#include <dlfcn.h>
#include <libunwind-ptrace.h>
#include <signal.h>
#include <spoor/spoor.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

enum { ROOM = 256, PATHS = 20000, ROUNDS = 9, SAVED_PATHS = 300, STACK_SIZE = 64 << 10 };

typedef void Link(uint64_t path, int depth);
static Link *const links[256];
static void (*at_leaf)(void);

#define DEFINE_LINK(number)                                                                        \
    static KEEP void link_##number(uint64_t path, int depth) {                                     \
        char room[8 + number * 37 % 200];                                                          \
        __asm__ volatile(".fill %c1, 4, " NO_OPERATION                                             \
                         :                                                                         \
                         : "r"(room), "i"(number * 13 % 8)                                         \
                         : "memory");                                                              \
        path = path * 6364136223846793005 + 1442695040888963407;                                   \
        depth ? links[path >> 56](path, depth - 1) : at_leaf();                                    \
        NO_TAIL_CALL();                                                                            \
    }
#ifdef __x86_64__
#define NO_OPERATION "0x00401f0f"
#else
#define NO_OPERATION "0xd503201f"
#endif
#define LIST_LINK(number) link_##number,
// clang-format off
#define SIXTEEN(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) \
    X(high##6) X(high##7) X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) \
    X(high##e) X(high##f)
#define ALL(X) SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3) SIXTEEN(X, 0x4) \
    SIXTEEN(X, 0x5) SIXTEEN(X, 0x6) SIXTEEN(X, 0x7) SIXTEEN(X, 0x8) SIXTEEN(X, 0x9) \
    SIXTEEN(X, 0xa) SIXTEEN(X, 0xb) SIXTEEN(X, 0xc) SIXTEEN(X, 0xd) SIXTEEN(X, 0xe) SIXTEEN(X, 0xf)
ALL(DEFINE_LINK)
static Link *const links[256] = {ALL(LIST_LINK)};
// clang-format on

static void follow_path(int number) {
    link_0x00((uint64_t)number, 10 + number * 7 % 61);
}

static double now(void) {
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

typedef int Backtrace(void **frames, int capacity);
static Backtrace *chosen;
static long frames_seen;

static int no_backtrace(void **frames, int capacity) {
    return !frames + !capacity;
}

static void take_backtrace(void) {
    void *frames[ROOM];
    frames_seen += chosen(frames, ROOM);
}

static void on_signal(int number) {
    (void)number;
    take_backtrace();
}

static void take_in_handler(void) {
    (void)raise(SIGUSR1);
}

static double time_paths(Backtrace *way, int count) {
    chosen = way;
    frames_seen = 0;
    double start = now();
    for (int number = 0; number < count; number++)
        follow_path(number);
    return now() - start;
}

// libunwind exports a `backtrace` of its own, so glibc's is asked for by its other name.
Backtrace __backtrace;
static const struct {
    const char *name;
    Backtrace *function;
} ways[] = {{"spoor", spoor_backtrace}, {"libunwind", unw_backtrace}, {"glibc", __backtrace}};

// One backtrace a path, less the time of going down the same paths for nothing.
static void measure_warm(void) {
    long expected = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t way = 0; way < 3; way++) {
            if (way == 2 && round > 1)
                continue;
            double idle = time_paths(no_backtrace, PATHS);
            double time = time_paths(ways[way].function, PATHS) - idle;
            expected = expected ? expected : frames_seen;
            if (frames_seen != expected)
                abort();
            if (round)
                printf("%s %g\n", ways[way].name, time / (double)frames_seen);
        }
    }
}

static void measure_cold(const char *name) {
    for (size_t way = 0; way < 3; way++) {
        time_paths(no_backtrace, 1);
        if (strcmp(name, ways[way].name) == 0)
            printf("%s %g\n", name, time_paths(ways[way].function, 1));
    }
}

// libunwind reads the same saved registers and bytes, and a local mapping for the binaries.
static spoor_sample samples[SAVED_PATHS];
static const spoor_sample *current;

static int read_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                         void *context) {
    (void)space, (void)context;
    if (write || !(current->registers.known >> number & 1))
        return -UNW_EBADREG;
    *value = current->registers.value[number];
    return 0;
}

static int read_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                       void *context) {
    (void)space, (void)write, (void)context;
    uint64_t into = address - current->stack_address;
    memcpy(value, into < STACK_SIZE ? (const char *)current->stack + into : (const char *)address,
           sizeof *value);
    return 0;
}

static int samples_taken;

static KEEP void save_stack(void) {
    ucontext_t context;
    getcontext(&context);
#ifdef __x86_64__
    const greg_t *saved = context.uc_mcontext.gregs;
    uint64_t pc = (uint64_t)saved[REG_RIP], sp = (uint64_t)saved[REG_RSP], fp = saved[REG_RBP];
#else
    uint64_t pc = context.uc_mcontext.pc, sp = context.uc_mcontext.sp;
    uint64_t fp = context.uc_mcontext.regs[29];
#endif
    size_t size = (uintptr_t)environ - sp;
    samples[samples_taken++] =
        (spoor_sample){0, spoor_registers_of(SPOOR_CPU_NATIVE, pc, sp, fp),
                       memcpy(malloc(STACK_SIZE), (void *)sp, size), size, sp};
}

static bool count_step(const spoor_step *step, void *context) {
    (void)step, (void)context;
    return ++frames_seen;
}

static void describe_self(spoor_unwinder *unwinder, pid_t pid) {
    static spoor_mapping mappings[64];
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; maps && count < 64 && fgets(line, sizeof line, maps);) {
        char *end;
        spoor_mapping mapping = {strtoull(line, &end, 16)};
        mapping.end = strtoull(end + 1, &end, 16);
        if (end[3] != 'x' || !strchr(line, '/'))
            continue;
        mapping.offset = strtoull(end + 6, nullptr, 16);
        mapping.path = strndup(strchr(line, '/'), strcspn(strchr(line, '/'), "\n"));
        mappings[count++] = mapping;
    }
    if (spoor_unwinder_set_mappings(unwinder, pid, mappings, count))
        abort();
}

static void measure_saved(void) {
    at_leaf = save_stack;
    for (int number = 0; number < SAVED_PATHS; number++)
        follow_path(number);
    pid_t child = fork();
    if (child == 0)
        _exit(sleep(600));

    spoor_unwinder *unwinders[2];
    if (spoor_unwinder_create(nullptr, &unwinders[0]) ||
        spoor_unwinder_create(nullptr, &unwinders[1]))
        abort();
    describe_self(unwinders[1], child);
    unw_accessors_t accessors = _UPT_accessors;
    accessors.access_reg = read_register;
    accessors.access_mem = read_memory;
    unw_addr_space_t space = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    unw_set_cache_size(space, 1024, 0);
    void *target = _UPT_create(child);

    long expected = 0;
    for (int round = 0; round < 3 * ROUNDS; round++) {
        int way = round % 3;
        frames_seen = 0;
        double start = now();
        for (spoor_sample *sample = samples; sample < samples + SAVED_PATHS; sample++) {
            unw_cursor_t cursor;
            sample->pid = child;
            current = sample;
            if (way < 2 && spoor_unwind(unwinders[way], sample, 0, count_step, nullptr, nullptr))
                break;
            if (way == 2 && unw_init_remote(&cursor, space, target) == 0)
                while (++frames_seen && unw_step(&cursor) > 0)
                    continue;
        }
        double time = now() - start;
        expected = expected ? expected : frames_seen;
        if (frames_seen != expected) {
            kill(child, SIGKILL);
            abort();
        }
        if (round >= 3)
            printf("%s %g\n", (const char *[]){"live", "described", "libunwind"}[way],
                   time / (double)frames_seen);
    }
    kill(child, SIGKILL);
}

typedef int Main(int argc, char **argv);

int main(int argc, char **argv) {
    if (strcmp(argv[1], "plugin") == 0)
        return ((Main *)dlsym(dlopen(argv[2], RTLD_NOW), "main"))(argc - 2, argv + 2);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, nullptr);
    at_leaf = strcmp(argv[1], "signal") == 0 ? take_in_handler : take_backtrace;
    if (argc > 2)
        measure_cold(argv[2]);
    else if (strcmp(argv[1], "saved") != 0)
        measure_warm();
    else
        measure_saved();
    return 0;
}
