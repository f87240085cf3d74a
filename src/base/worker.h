// A thread that runs jobs in the order they were given. It takes no signals.
#pragma once

#include "base/error.h"

typedef struct Worker Worker;
// Owns `argument`. It runs under a memory guard.
typedef Error *WorkerJob(void *argument);

[[nodiscard]] Error *worker_create(const char *name, Worker **worker);
// Runs the jobs that are left first.
void worker_destroy(Worker *worker);
DEFINE_SCOPED(Worker, worker_destroy)

// Never blocks. Any thread may call it.
void worker_submit(Worker *worker, WorkerJob *job, void *argument);
// How many jobs have not finished.
size_t worker_backlog(Worker *worker);
// The first failure of a job that was not taken yet. Later jobs run regardless.
[[nodiscard]] Error *worker_take_error(Worker *worker);
// Waits until no job is left, then takes the error.
[[nodiscard]] Error *worker_wait(Worker *worker);
