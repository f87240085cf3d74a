// The state of the ptrace source. tracer.c follows threads through their lives and their stops;
// roster.c picks those to attend to; sampler.c decides when to stop them and charges their time.
// All of it runs on one thread.
#pragma once

#include "source/ptrace/code_maps.h"
#include "source/ptrace/ledger.h"
#include "source/ptrace/mend.h"
#include "source/ptrace/stack_copier.h"
#include "source/ptrace/watch.h"
#include "source/source.h"

typedef struct {
    CodeMaps maps;
    size_t threads;
    bool outside; // it has left the cgroup, and is not sampled
} TracedProcess;

typedef struct {
    pid_t tid;
    TracedProcess *process;
    size_t index; // in Tracer.threads
    uint64_t name_hash;
    Probe probe;
    Mender mender;
    Watch watch;
    StackExtent extent;
    Ledger ledger;

    Schedule seen; // at the last look or stop
    uint64_t looked_at, moved_at;
    uint64_t gap;           // between the look that asked for a sample and the one before
    uint64_t rest_until;    // after a costly sample
    uint64_t resettling_sp; // we woke it there, and it is going back to sleep
    int64_t sleeps;         // its voluntary switches when last read, plus our stops since
    uint64_t event_pc;      // where it last stopped for something other than a sample
    uint16_t cpu;
    uint8_t restarts;   // samples in a row that made a call start over
    bool off_cpu;       // as of `seen`
    bool asleep;        // at the last look
    bool steady;        // not seen asleep since its last sample
    bool has_stack;     // the sink's last stack for it may be charged
    bool interrupted;   // its next stop is a sample
    bool retrying;      // because the last one could not be believed
    bool has_come_back; // from being dormant
    bool job_stopped;
} Tracee;

typedef struct {
    SamplingOptions options;
    uint64_t interval;
    const EventSink *sink;
    pid_t command; // whose exit is not ours to collect, or 0
    bool before_exec;
    bool ended;
    bool withdrawing; // soon we will not be there to see to stops
    VECTOR(Tracee *) threads;
    size_t alert;              // how many of the threads come before the dormant ones
    size_t turn;               // the dormant one that was last looked at
    int stops_fd;              // readable while a SIGCHLD is pending
    uint64_t searched_at;      // for stops, through all threads
    uint64_t vain_searches;    // in a row
    bool may_hide_stops;       // a SIGCHLD has come since
    uint64_t first_time_limit; // of any mended call, or earlier
    uint64_t watched_calls, watched_since;
    bool told_of_watching;
    Map by_tid, by_pid;
    Map bequests; // by thread name: CPU time that threads ended without being charged
    StackCopier copier;
    size_t probe_descriptors, descriptor_limit;
} Tracer;

static inline pid_t tracee_pid(const Tracee *thread) {
    return thread->process->maps.pid;
}

static inline bool tracer_samples(const Tracer *tracer, const Tracee *thread) {
    return !tracer->options.paused && !tracer->before_exec && !thread->process->outside;
}

void tracer_deinit(Tracer *tracer);
// Seizes the process's threads that are not ours yet. That stops none of them.
[[nodiscard]] Error *tracer_attach(Tracer *tracer, pid_t pid);
// Deals with one stop, of that thread or of any if `tid` is 0. False if there was none.
bool tracer_handle_stop(Tracer *tracer, pid_t tid);
// Asks watched threads for a stop, at which they cease to be. Those inside a call are left alone,
// unless `all` is set. It holds until `withdrawing` is cleared.
void tracer_withdraw(Tracer *tracer, bool all);

void roster_add(Tracer *tracer, Tracee *thread);
void roster_remove(Tracer *tracer, Tracee *thread);
// Has the thread looked at in every round. Only threads before it in the list change places.
void roster_rouse(Tracer *tracer, Tracee *thread);
void roster_note_move(Tracer *tracer, Tracee *thread, uint64_t now);
// Looks at the threads whose turn it is.
void roster_round(Tracer *tracer);
// Deals with stops until none is known of, or until the deadline.
void roster_handle_stops(Tracer *tracer, uint64_t deadline);
// When that must be called again, even if `stops_fd` stays quiet.
uint64_t roster_next_search(const Tracer *tracer);

// Counts the thread's time from now on.
void sampler_begin(Tracer *tracer, Tracee *thread);
// Asks the thread to stop if it is running. It may be gone when this returns.
void sampler_look(Tracer *tracer, Tracee *thread);
// Takes the sample that was asked for. `resume` is called once, as early as can be.
typedef void Resume(Tracer *tracer, Tracee *thread, const Stop *stop, Stopped *stopped);
void sampler_take(Tracer *tracer, Tracee *thread, const Stop *stop, Stopped *stopped,
                  Resume *resume);
// Charges what is outstanding, before a pause or the thread's end.
void sampler_settle(Tracer *tracer, Tracee *thread);
