// Usage: traces CASE [PLUGIN...]. Takes backtraces with names.
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "oracle.h"

static bool has_function(const spoor_trace *trace, const char *name) {
    for (size_t index = 0; index < trace->count; index++) {
        if (trace->frames[index].function && !strcmp(trace->frames[index].function, name))
            return true;
    }
    return false;
}

static inline __attribute__((always_inline)) spoor_trace *inlined_part(uint32_t *line) {
    spoor_trace *trace;
    EXPECT((*line = __LINE__, !spoor_trace_capture(0, &trace)));
    return trace;
}

static KEEP void check_names(void) {
    uint32_t inner_line;
    const uint32_t outer_line = __LINE__ + 1;
    spoor_trace *trace = inlined_part(&inner_line);
    const spoor_frame *frame = trace->frames;
    EXPECT(trace->end == SPOOR_END_COMPLETE);
    EXPECT(!strcmp(frame[0].function, "inlined_part") && frame[0].line == inner_line);
    EXPECT(!strcmp(frame[1].function, "check_names") && frame[1].line == outer_line);
    EXPECT(frame[0].inlined && !frame[1].inlined && frame[0].address == frame[1].address);
    EXPECT(strstr(frame[1].file, "/traces.c") && strstr(frame[1].binary, "traces"));

    // The same callers by each way of getting there.
    Stack stack;
    spoor_trace *others[2];
    stack.count = spoor_backtrace_skip(stack.frames, ROOM, 1);
    EXPECT(!spoor_trace_resolve(stack.frames, stack.count, false, &others[0]));
    EXPECT(!spoor_trace_capture(1, &others[1]));
    for (int way = 0; way < 2; way++) {
        EXPECT(others[way]->count == trace->count - 2);
        for (size_t index = 0; index < others[way]->count; index++) {
            const spoor_frame *other = &others[way]->frames[index];
            EXPECT(other->address == frame[index + 2].address);
            EXPECT(other->binary_address == frame[index + 2].binary_address);
            EXPECT(other->line == frame[index + 2].line);
        }
        spoor_trace_free(others[way]);
    }
    spoor_trace_free(trace);
}

static void check_in_handler(int number) {
    (void)number;
    check_names();
    NO_TAIL_CALL();
}

static void *work_in_thread(void *argument) {
    EXPECT(!spoor_crash_handler_prepare_thread());
    for (int turn = 0; turn < 30; turn++)
        check_names();
    return argument;
}

static void check_threads(void) {
    pthread_t threads[6];
    for (int index = 0; index < 6; index++)
        pthread_create(&threads[index], NULL, work_in_thread, NULL);
    for (int index = 0; index < 6; index++)
        pthread_join(threads[index], NULL);
}

static void *capture_on_small_stack(void *argument) {
    void *frames[8];
    EXPECT(spoor_backtrace(frames, 8) == 3);
    return argument;
}

static const char *expected_plugin, *expected_function = "plugin_call";

static void check_plugin(void) {
    spoor_trace *trace;
    EXPECT(!spoor_trace_capture(1, &trace));
    EXPECT(trace->end == SPOOR_END_COMPLETE && has_function(trace, "main"));
    EXPECT(!strcmp(trace->frames[0].function, expected_function));
    EXPECT(!strcmp(trace->frames[0].binary, expected_plugin));
    spoor_trace_free(trace);
}

static void call_plugin(void) {
    void *library = dlopen(expected_plugin, RTLD_NOW);
    for (int turn = 0; turn < 2; turn++)
        ((void (*)(void (*)(void)))dlsym(library, expected_function))(check_plugin);
    dlclose(library);
}

// The arguments are a path, and pairs of a build to put there and the function in it.
static void check_rebuilding(char **arguments) {
    for (expected_plugin = *arguments++; *arguments; arguments += 2) {
        EXPECT(rename(arguments[0], expected_plugin) == 0);
        expected_function = arguments[1];
        call_plugin();
    }
}

static bool run_short_of_memory(size_t allowance) {
    char text[64];
    FILE *usage = fopen("/proc/self/statm", "r");
    EXPECT(usage && fgets(text, sizeof text, usage));
    long pages = strtol(text, NULL, 10);
    setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + allowance, RLIM_INFINITY});
    spoor_trace *trace;
    spoor_error *error = spoor_trace_capture(0, &trace);
    EXPECT(error ? !trace : trace->count > 0);
    setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    if (error && spoor_error_code(error) == ENOMEM)
        check_names();
    return error;
}

static void check_memory_shortage(void) {
    int failures = 0;
    for (size_t allowance = 0; allowance < 30 << 20; allowance += 1 << 20) {
        int status;
        if (fork() == 0)
            _exit(run_short_of_memory(allowance) ? 7 : 0);
        EXPECT(wait(&status) > 0 && (status == 0 || status == 7 << 8));
        failures += status != 0;
    }
    EXPECT(failures > 0);
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "names")) {
        check_names();
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = check_in_handler}, NULL);
        (void)raise(SIGUSR1);
    } else if (!strcmp(argv[1], "threads")) {
        check_threads();
    } else if (!strcmp(argv[1], "small_stack")) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
        EXPECT(!pthread_create(&thread, &attributes, capture_on_small_stack, NULL));
        pthread_join(thread, NULL);
    } else if (!strcmp(argv[1], "memory_shortage")) {
        check_memory_shortage();
    } else if (!strcmp(argv[1], "rebuilding")) {
        check_rebuilding(argv + 2);
    } else {
        for (int index = 2; index < argc; index++) {
            expected_plugin = argv[index];
            call_plugin();
        }
    }
    return 0;
}
