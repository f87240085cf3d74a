#include "serve/metrics.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"

static void describe(FILE *out, const char *name, const char *type, const char *help) {
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print(FILE *out, const char *name, const char *type, const char *help, double value) {
    describe(out, name, type, help);
    fprintf(out, "%s %.15g\n", name, value);
}

void metrics_print(FILE *out, const WindowTotals *totals) {
    const Health *health = &totals->health;
    describe(out, "spoor_samples_total", "counter", "Samples taken, by how their stack ended.");
    for (StackEnd end = 0; end < END_COUNT; end++)
        fprintf(out, "spoor_samples_total{end=\"%s\"} %" PRIu64 "\n", stack_end_name(end),
                health->ends[end]);
    print(out, "spoor_lost_records_total", "counter", "Records that the kernel had no room for.",
          (double)health->lost);
    print(out, "spoor_throttles_total", "counter", "Times that the kernel held sampling back.",
          (double)health->throttled);
    uint64_t user_stacks = health_user_stacks(health);
    print(out, "spoor_whole_stack_ratio", "gauge", "The share of user stacks that reached a root.",
          user_stacks ? (double)health->ends[END_COMPLETE] / (double)user_stacks : 1);
    print(out, "spoor_profile_requests_total", "counter", "Profiles that were begun on request.",
          (double)totals->windows);
    print(out, "process_cpu_seconds_total", "counter", "CPU time that spoor itself has used.",
          (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
    print(out, "process_resident_memory_bytes", "gauge", "Memory that spoor itself holds.",
          (double)procfs_status_number(getpid(), "VmRSS") * KIB);
}
