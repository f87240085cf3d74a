#include "base/worker.h"

#include <pthread.h>
#include <signal.h>

#include "base/memory.h"

typedef struct Job {
    struct Job *next;
    WorkerJob *run;
    void *argument;
} Job;

struct Worker {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Job *first, **last;
    size_t backlog;
    bool closing;
    Error *error;
};

static void *run_jobs(void *argument) {
    Worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (worker->first || !worker->closing) {
        Job *job = worker->first;
        if (!job) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        worker->first = job->next;
        if (!worker->first)
            worker->last = &worker->first;
        pthread_mutex_unlock(&worker->lock);
        Error *error = memory_guard(job->run, job->argument);
        free(job);
        pthread_mutex_lock(&worker->lock);
        worker->error = error_first(worker->error, error);
        if (--worker->backlog == 0)
            pthread_cond_broadcast(&worker->changed);
    }
    pthread_mutex_unlock(&worker->lock);
    return nullptr;
}

Error *worker_create(const char *name, Worker **worker) {
    Worker *created = NEW(Worker);
    created->last = &created->first;
    pthread_mutex_init(&created->lock, nullptr);
    pthread_cond_init(&created->changed, nullptr);
    // A fault in a mapped file that was truncated must still reach its handler.
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    int code = pthread_create(&created->thread, nullptr, run_jobs, created);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (code) {
        free(created);
        return error_system(code, "cannot start a thread");
    }
    pthread_setname_np(created->thread, name);
    *worker = created;
    return nullptr;
}

void worker_destroy(Worker *worker) {
    if (!worker)
        return;
    pthread_mutex_lock(&worker->lock);
    worker->closing = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, nullptr);
    error_free(worker->error);
    free(worker);
}

void worker_submit(Worker *worker, WorkerJob *job, void *argument) {
    Job *queued = NEW(Job);
    *queued = (Job){.run = job, .argument = argument};
    pthread_mutex_lock(&worker->lock);
    *worker->last = queued;
    worker->last = &queued->next;
    worker->backlog++;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

size_t worker_backlog(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    size_t backlog = worker->backlog;
    pthread_mutex_unlock(&worker->lock);
    return backlog;
}

Error *worker_take_error(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    Error *error = TAKE(worker->error);
    pthread_mutex_unlock(&worker->lock);
    return error;
}

Error *worker_wait(Worker *worker) {
    pthread_mutex_lock(&worker->lock);
    while (worker->backlog)
        pthread_cond_wait(&worker->changed, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
    return worker_take_error(worker);
}
