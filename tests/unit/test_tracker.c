// Random histories of processes, spread over CPUs and put in order again, against a plain model.
#include "base/clock.h"
#include "record/pipeline.h"
#include "source/order.h"
#include "support/check.h"

enum { PIDS = 6, PAGES = 24, PAGE = 4096, CPUS = 4, STEPS = 3000 };

static const char *const paths[] = {"/missing/a", "/missing/b", "/missing/c", "/missing/d"};

// Which file, and which page of it, each page of a process holds.
typedef struct {
    const char *path;
    uint64_t offset;
} Page;

typedef struct {
    Page pages[PIDS + 1][PAGES];
    bool alive[PIDS + 1];
    Event events[STEPS];
    uint64_t addresses[STEPS];
    VECTOR(Page) expected; // by sample
} History;

static void make_step(History *history, size_t step, uint64_t *seed) {
    pid_t pid = 1 + (pid_t)(next_random(seed) % PIDS);
    pid_t parent = 1 + (pid_t)(next_random(seed) % PIDS);
    Page *pages = history->pages[pid];
    uint64_t page = next_random(seed) % PAGES;
    uint64_t choice = next_random(seed) % 20;
    Event *event = &history->events[step];
    *event = (Event){.pid = pid, .tid = pid, .time = (step + 1) * 10 * MILLISECOND};
    if (!history->alive[pid] && history->alive[parent]) {
        *event = (Event){EVENT_FORK, pid, pid, event->time, .fork = {parent, parent}};
        memcpy(pages, history->pages[parent], sizeof history->pages[pid]);
    } else if (!history->alive[pid] || choice == 0) {
        *event = (Event){EVENT_EXEC, pid, pid, event->time, .exec = {"program"}};
        memset(pages, 0, sizeof history->pages[pid]);
    } else if (choice == 1) {
        event->kind = EVENT_EXIT;
    } else if (choice < 8) {
        uint64_t end = page + 1 + next_random(seed) % (PAGES - page);
        event->kind = EVENT_MAP;
        event->map = (MapEvent){(page + 1) * PAGE, (end + 1) * PAGE, next_random(seed) % 9 * PAGE,
                                paths[next_random(seed) % COUNT_OF(paths)]};
        for (uint64_t at = page; at < end; at++)
            pages[at] = (Page){event->map.path, event->map.offset + (at - page) * PAGE};
    } else {
        history->addresses[step] = (page + 1) * PAGE;
        event->sample = (SampleEvent){.weight = 1, .user = {&history->addresses[step], 1}};
        VECTOR_PUSH(&history->expected,
                    pages[page].path ? pages[page] : (Page){"[unknown]", (page + 1) * PAGE});
    }
    history->alive[pid] = event->kind != EVENT_EXIT;
}

// Each batch reaches the queue CPU by CPU, as rings are read.
static void replay(const History *history, uint64_t *seed, Pipeline *pipeline) {
    SCOPED(order_deinit) OrderQueue queue = {};
    for (size_t start = 0, end; start < STEPS; start = end) {
        end = start + 1 + next_random(seed) % 80;
        end = MIN(end, (size_t)STEPS);
        for (uint64_t cpu = 0; cpu < CPUS; cpu++) {
            for (size_t step = start; step < end; step++) {
                if (hash_pair(step, 1) % CPUS == cpu)
                    order_push(&queue, history->events[step].time, &history->events[step], 0);
            }
        }
        for (OrderItem item; order_pop(&queue, history->events[end - 1].time, &item);)
            sink_deliver(pipeline_sink(pipeline), item.pointer);
        assert_ok(pipeline_flush(pipeline));
    }
}

static void each_sample_resolves_against_the_mappings_of_its_moment(void **) {
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    assert_ok(finder_create(&(FinderOptions){}, &finder));
    for (uint64_t round = 0; round < 10; round++) {
        uint64_t seed = round;
        SCOPED_FREE History *history = NEW(History);
        for (size_t step = 0; step < STEPS; step++)
            make_step(history, step, &seed);
        Source source = {};
        SCOPED(pipeline_destroy_scoped) Pipeline *pipeline = nullptr;
        assert_ok(pipeline_create(&(PipelineOptions){finder}, &source, &pipeline));
        replay(history, &seed, pipeline);
        SCOPED_PROFILE Profile *profile = nullptr;
        assert_ok(pipeline_finish(pipeline, 0, &profile));

        assert_int_equal(profile->samples.count, history->expected.count);
        for (size_t index = 0; index < profile->samples.count; index++) {
            StackNode leaf = profile->stacks.items[profile->samples.items[index].stack];
            Frame frame = profile->frames.items[leaf.frame];
            assert_string_equal(profile->modules.items[frame.module].path,
                                history->expected.items[index].path);
            assert_int_equal(frame.address, history->expected.items[index].offset);
        }
        VECTOR_FREE(&history->expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_sample_resolves_against_the_mappings_of_its_moment),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
