// Which threads to attend to, so that thousands of idle ones cost no more than a few. The alert
// ones come first in Tracer.threads and are looked at in every round; the dormant ones take turns.
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/ptrace/tracer.h"

// A thread turns dormant after so long off the CPU, or sooner if it has never come back to it.
constexpr uint64_t PATIENCE = 200 * MILLISECOND;
constexpr uint64_t FIRST_PATIENCE_INTERVALS = 8;
// The kernel's search for a stop takes about a tenth of this for each thread. The rest doubles with
// each search that finds none.
constexpr uint64_t SEARCH_REST_PER_THREAD = MICROSECOND;

enum {
    DORMANT_SHARE = 25, // more looks than the least may take one part in this many of the time
    LEAST_DORMANT_LOOKS = 16,
    MOST_REST_DOUBLINGS = 4,
    LOOKS_BETWEEN_STOPS = 32,
    SEARCHED_PER_ASKED = 16, // threads that the kernel searches in the time that asking one takes
};

static void swap_places(Tracer *tracer, Tracee *thread, size_t index) {
    Tracee *other = tracer->threads.items[index];
    other->index = thread->index;
    thread->index = index;
    tracer->threads.items[other->index] = other;
    tracer->threads.items[index] = thread;
}

void roster_rouse(Tracer *tracer, Tracee *thread) {
    if (thread->index >= tracer->alert)
        swap_places(tracer, thread, tracer->alert++);
}

// Dormant threads leave a quarter of the descriptors to alert ones.
static void keep_files(Tracer *tracer, Tracee *thread, ProbeFiles files) {
    size_t others = tracer->probe_descriptors - probe_descriptors(&thread->probe);
    size_t limit = tracer->descriptor_limit / 4 * (files == KEEP_BOTH ? 4 : 3);
    probe_keep(&thread->probe, others + files <= limit ? files : KEEP_NOTHING);
    tracer->probe_descriptors = others + probe_descriptors(&thread->probe);
}

void roster_note_move(Tracer *tracer, Tracee *thread, uint64_t now) {
    thread->has_come_back |= thread->index >= tracer->alert;
    thread->moved_at = now;
    roster_rouse(tracer, thread);
    keep_files(tracer, thread, KEEP_BOTH);
}

static void make_dormant(Tracer *tracer, Tracee *thread) {
    if (thread->index < tracer->alert)
        swap_places(tracer, thread, --tracer->alert);
}

void roster_add(Tracer *tracer, Tracee *thread) {
    thread->index = VECTOR_PUSH(&tracer->threads, thread);
    roster_rouse(tracer, thread);
}

void roster_remove(Tracer *tracer, Tracee *thread) {
    keep_files(tracer, thread, KEEP_NOTHING);
    make_dormant(tracer, thread);
    swap_places(tracer, thread, tracer->threads.count - 1);
    tracer->threads.count--;
}

static bool is_idle(const Tracer *tracer, const Tracee *thread) {
    uint64_t patience = thread->has_come_back
                            ? PATIENCE
                            : MIN(FIRST_PATIENCE_INTERVALS * tracer->interval, PATIENCE);
    return thread->off_cpu && !thread->interrupted &&
           thread->moved_at + patience < thread->looked_at;
}

static uint64_t end_of_rest(const Tracer *tracer) {
    uint64_t rest = tracer->threads.count * SEARCH_REST_PER_THREAD;
    return tracer->searched_at + (rest << MIN(tracer->vain_searches, MOST_REST_DOUBLINGS));
}

uint64_t roster_next_search(const Tracer *tracer) {
    return tracer->may_hide_stops ? end_of_rest(tracer) : UINT64_MAX;
}

static void search_for_stops(Tracer *tracer, uint64_t deadline) {
    tracer->vain_searches++;
    while (tracer_handle_stop(tracer, 0)) {
        tracer->vain_searches = 0;
        if (clock_now() >= deadline)
            return;
    }
    tracer->searched_at = clock_now();
    tracer->may_hide_stops = false;
}

// A SIGCHLD names one thread, and hides those that stop before it is read. They are nearly always
// among the ones that were running, so the search through all threads can wait.
void roster_handle_stops(Tracer *tracer, uint64_t deadline) {
    struct signalfd_siginfo signal;
    bool signalled = read(tracer->stops_fd, &signal, sizeof signal) > 0;
    tracer->may_hide_stops |= signalled;
    bool is_search_cheap = tracer->alert * SEARCHED_PER_ASKED >= tracer->threads.count;
    if (signalled && !is_search_cheap) {
        tracer_handle_stop(tracer, (pid_t)signal.ssi_pid);
        for (size_t index = 0; index < tracer->alert; index++) {
            const Tracee *thread = tracer->threads.items[index];
            if (thread->interrupted || !thread->asleep)
                tracer_handle_stop(tracer, thread->tid);
        }
    }
    if (is_search_cheap || tracer->withdrawing || clock_now() >= end_of_rest(tracer))
        search_for_stops(tracer, deadline);
}

static void attend_to_time_limits(Tracer *tracer, uint64_t now) {
    if (now < tracer->first_time_limit)
        return;
    tracer->first_time_limit = UINT64_MAX;
    VECTOR_FOR_EACH(thread, &tracer->threads) {
        uint64_t limit = mender_time_limit(&(*thread)->mender);
        if (now >= limit)
            stop_request(PTRACE_INTERRUPT, (*thread)->tid, 0);
        tracer->first_time_limit = MIN(tracer->first_time_limit, limit);
    }
}

static void look_at_dormant(Tracer *tracer) {
    uint64_t until = clock_now() + tracer->interval / DORMANT_SHARE;
    size_t count = tracer->threads.count - tracer->alert;
    for (size_t looks = 0; looks < count && tracer->alert < tracer->threads.count; looks++) {
        if (looks >= LEAST_DORMANT_LOOKS && clock_now() >= until)
            return;
        tracer->turn++;
        if (tracer->turn >= tracer->threads.count || tracer->turn < tracer->alert)
            tracer->turn = tracer->alert;
        Tracee *thread = tracer->threads.items[tracer->turn];
        if (tracer_samples(tracer, thread))
            sampler_look(tracer, thread);
    }
}

void roster_round(Tracer *tracer) {
    attend_to_time_limits(tracer, clock_now());
    // Backwards, as a thread that leaves gives its place to a later one.
    for (size_t index = tracer->alert, looks = 0; index-- > 0;) {
        if (index >= tracer->alert || !tracer_samples(tracer, tracer->threads.items[index]))
            continue;
        Tracee *thread = tracer->threads.items[index];
        if (is_idle(tracer, thread)) {
            make_dormant(tracer, thread);
            keep_files(tracer, thread, KEEP_SCHEDULE);
            continue;
        }
        sampler_look(tracer, thread);
        if (++looks % LOOKS_BETWEEN_STOPS == 0)
            roster_handle_stops(tracer, clock_now() + tracer->interval / 2);
    }
    look_at_dormant(tracer);
}
