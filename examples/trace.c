// Prints where a check failed, as a test framework would.
#include <spoor/spoor.h>

static inline __attribute__((always_inline)) void check(bool holds) {
    if (holds)
        return;
    spoor_trace *trace;
    spoor_error *error = spoor_trace_capture(0, &trace);
    if (!error)
        error = spoor_trace_print(trace, stdout);
    if (error)
        printf("no backtrace: %s\n", spoor_error_message(error));
    spoor_error_free(error);
    spoor_trace_free(trace);
}

int main(int argc, char **argv) {
    check(argc > 1 && argv[1][0]);
    return 0;
}
