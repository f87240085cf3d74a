// Writes a made-up profile of a chosen size, shaped like a large program's, for benchmarks.
// Usage: synthesize OUT SAMPLES [THREADS [PROCESSES [MAPPINGS [DEPTH]]]]
#include <math.h>

#include "base/clock.h"
#include "base/output.h"
#include "profile/spoor_file.h"

enum { FUNCTIONS = 5000, CALLEES = 6, PLACES = 8, FUNCTION_SIZE = 256 };
#define LOAD_ADDRESS UINT64_C(0x7f0000000000)
#define MODULE_SIZE UINT64_C(0x200000)

typedef struct {
    const char *path;
    size_t samples, threads, processes, mappings, depth;
    uint64_t seed;
    Profile *profile;
} Plan;

static uint64_t next(Plan *plan) {
    return hash_pair(++plan->seed, 1);
}

// Small numbers are much likelier, as a few paths take most of a program's time.
static uint64_t skewed(Plan *plan, uint64_t limit) {
    return (uint64_t)(pow((double)(next(plan) >> 11) / 0x1p53, 12) * (double)limit);
}

static void add_code(Plan *plan) {
    Profile *profile = plan->profile;
    Names *names = &profile->names;
    char text[96];
    for (size_t index = 0; index < plan->mappings; index++) {
        snprintf(text, sizeof text, "/usr/lib/libpart%zu.so", index);
        BuildId id = build_id_of((Bytes){(uint8_t *)(uint64_t[]){next(plan), next(plan)}, 16});
        profile_add_module(profile, (Module){text, id, MODULE_FILE});
    }
    for (uint32_t index = 0; index < FUNCTIONS; index++) {
        Function function = {.module = 1 + index % (uint32_t)MAX(plan->mappings, 1),
                             .line = 10 * index + 1};
        snprintf(text, sizeof text, "part%u::Stage%u::step_%u(int)", index % 7, index / 20, index);
        function.name = strings_intern(&names->text, text);
        snprintf(text, sizeof text, "src/stage%u.cpp", index / 20);
        function.file = strings_intern(&names->text, text);
        Call call = {names_intern_function(names, function), function.file, function.line};
        for (uint64_t place = 0; place < PLACES; place++, call.line++) {
            Frame frame = {(uint64_t)(index + 1) * FUNCTION_SIZE + 8 * place, function.module};
            names_set_frame(names, profile_intern_frame(profile, frame), &call, 1);
        }
    }
}

static void add_threads(Plan *plan) {
    Profile *profile = plan->profile;
    char name[32];
    for (uint32_t index = 0; index < plan->processes; index++) {
        snprintf(name, sizeof name, "program%u", index % 5);
        uint32_t process = profile_add_process(
            profile, (Process){1000000 + (int32_t)index, 1, .name = name, .cgroup = "/made-up"});
        for (uint32_t module = 1; module <= plan->mappings; module++) {
            uint64_t start = LOAD_ADDRESS + module * MODULE_SIZE;
            VECTOR_PUSH(&profile->mappings,
                        (Mapping){process, module, start, start + MODULE_SIZE, 0, start, 0});
        }
    }
    for (uint32_t index = 0; index < plan->threads; index++) {
        snprintf(name, sizeof name, "worker%u", index);
        profile_add_thread(profile, (Thread){1 + index % (uint32_t)MAX(plan->processes, 1),
                                             1000000 + (int32_t)index, name});
    }
}

static uint32_t random_stack(Plan *plan) {
    uint32_t stack = 0;
    uint64_t function = 0;
    for (size_t level = 0; level < plan->depth; level++) {
        bool is_leaf =
            level + 1 == plan->depth || (level > 4 && next(plan) % (plan->depth / 2 + 1) == 0);
        uint64_t place = is_leaf ? next(plan) % PLACES : level % 4 == 3 ? skewed(plan, CALLEES) : 0;
        stack =
            profile_intern_stack(plan->profile, stack, (uint32_t)(1 + function * PLACES + place));
        if (is_leaf)
            break;
        function = hash_pair(function, place) % FUNCTIONS;
    }
    return stack;
}

static Error *synthesize(void *context) {
    Plan *plan = context;
    SCOPED_PROFILE Profile *profile = plan->profile = profile_create();
    uint64_t rounds = (plan->samples + plan->threads - 1) / plan->threads;
    profile_describe(profile, &(Recording){"perf", "cpu-clock", "made-up", .arch = ARCH_HOST,
                                           .interval = MILLISECOND, .start_time = SECOND,
                                           .start_clock = 1700000000 * SECOND,
                                           .duration = rounds * MILLISECOND});
    add_code(plan);
    add_threads(plan);
    for (size_t index = 0; index < plan->samples; index++) {
        uint64_t time = SECOND + (index + 1) * MILLISECOND / plan->threads;
        uint32_t thread = (uint32_t)(1 + index % plan->threads);
        StackEnd end = next(plan) % 1000 ? END_COMPLETE : END_TRUNCATED;
        profile_add_sample(profile, (Sample){time, MILLISECOND, thread, random_stack(plan),
                                             thread % 64, STATE_RUNNING, end});
    }
    SCOPED(output_deinit) Output output = {};
    TRY(output_open(&output, plan->path));
    TRY(spoor_file_write(profile, fileno(output.stream)));
    return output_finish(&output);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: synthesize OUT SAMPLES [THREADS [PROCESSES [MAPPINGS [DEPTH]]]]\n", stderr);
        return 2;
    }
    Plan plan = {argv[1], 0, 8, 2, 10, 40};
    size_t *sizes[] = {&plan.samples, &plan.threads, &plan.processes, &plan.mappings, &plan.depth};
    for (size_t index = 0; index < COUNT_OF(sizes) && (int)index + 2 < argc; index++)
        *sizes[index] = MAX(strtoul(argv[index + 2], nullptr, 10), 1);
    plan.threads = MAX(plan.threads, plan.processes);
    SCOPED(error_free_scoped) Error *error = memory_guard(synthesize, &plan);
    if (error)
        fprintf(stderr, "%s\n", error_message(error));
    return error != nullptr;
}
