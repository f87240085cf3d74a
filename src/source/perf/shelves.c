#include "source/perf/shelves.h"

#include <errno.h>
#include <linux/close_range.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MORE_DESCRIPTORS "raise the limit on open files with `ulimit -n`"

// The rest of our own table is for the binaries that get opened.
enum { FIRST_SHELF_SHARE = 8 };

typedef struct {
    Shelf *shelf;
    ShelfJob *job;
    void *context;
} Errand;

static Error *run_errand(void *argument) {
    Errand *errand = argument;
    return errand->job(errand->shelf, errand->context);
}

static Error *run_on(Shelf *shelf, ShelfJob *job, void *context) {
    if (!shelf->keeper)
        return job(shelf, context);
    worker_submit(shelf->keeper, run_errand, &(Errand){shelf, job, context});
    return worker_wait(shelf->keeper);
}

static size_t descriptor_limit(void) {
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

// A copy of a pipe or a socket here would keep that open behind its owner's back.
static Error *take_own_table([[maybe_unused]] Shelf *shelf, void *context) {
    const U32Vector *shared = context;
    for (uint32_t from = 0;;) {
        uint32_t kept = UINT32_MAX;
        VECTOR_FOR_EACH(fd, shared)
            kept = *fd >= from ? MIN(kept, *fd) : kept;
        if (kept > from && syscall(SYS_close_range, from, kept - 1, CLOSE_RANGE_UNSHARE) != 0)
            return error_cure(error_system(errno, "cannot hold so many events"), MORE_DESCRIPTORS);
        if (kept == UINT32_MAX)
            return nullptr;
        from = kept + 1;
    }
}

static Shelf *first_shelf(Shelves *shelves) {
    if (!shelves->count)
        VECTOR_PUSH(shelves, (Shelf){.room = descriptor_limit() / FIRST_SHELF_SHARE});
    return shelves->items;
}

Error *shelves_use_first(Shelves *shelves, ShelfJob *job, void *context) {
    return job(first_shelf(shelves), context);
}

Error *shelves_fill(Shelves *shelves, size_t count, const U32Vector *shared, ShelfJob *job,
                    void *context) {
    first_shelf(shelves);
    if (VECTOR_LAST(shelves).events.count + count > VECTOR_LAST(shelves).room) {
        if (shared->count + count > descriptor_limit())
            return error_new("one thread takes %zu descriptors; " MORE_DESCRIPTORS, count);
        Shelf shelf = {.room = descriptor_limit() - shared->count};
        TRY(worker_create("spoor-events", &shelf.keeper));
        VECTOR_PUSH(shelves, shelf);
        TRY(run_on(&VECTOR_LAST(shelves), take_own_table, (void *)shared));
    }
    return run_on(&VECTOR_LAST(shelves), job, context);
}

Error *shelves_for_each(Shelves *shelves, ShelfJob *job, void *context) {
    VECTOR_FOR_EACH(shelf, shelves)
        TRY(run_on(shelf, job, context));
    return nullptr;
}

static Error *close_events(Shelf *shelf, [[maybe_unused]] void *context) {
    VECTOR_FOR_EACH(event, &shelf->events)
        close(event->fd);
    return nullptr;
}

void shelves_deinit(Shelves *shelves) {
    error_free(shelves_for_each(shelves, close_events, nullptr));
    VECTOR_FOR_EACH(shelf, shelves) {
        worker_destroy(shelf->keeper);
        VECTOR_FREE(&shelf->events);
    }
    VECTOR_FREE(shelves);
}
