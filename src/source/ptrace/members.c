#include "source/ptrace/members.h"

#include <errno.h>
#include <unistd.h>

#include "source/cgroup.h"

void members_deinit(Members *members) {
    free(members->folder);
    VECTOR_FREE(&members->listed);
    map_deinit(&members->refused);
}

// One that has left stays traced, as letting go of it would take a stop of each thread.
static void follow_moves(Tracer *tracer, const Map *present) {
    VECTOR_FOR_EACH(thread, &tracer->threads) {
        bool inside = map_get(present, (uint64_t)tracee_pid(*thread));
        if (inside && (*thread)->process->outside)
            sampler_begin(tracer, *thread);
        else if (!inside)
            sampler_settle(tracer, *thread);
    }
    VECTOR_FOR_EACH(thread, &tracer->threads)
        (*thread)->process->outside = !map_get(present, (uint64_t)tracee_pid(*thread));
}

Error *members_update(Members *members, Tracer *tracer, PidVector *joined) {
    cgroup_list_processes(members->folder, &members->listed);
    SCOPED(map_deinit) Map present = {};
    SCOPED(map_deinit) Map refused_before = members->refused;
    members->refused = (Map){};
    SCOPED(error_free_scoped) Error *first = nullptr;
    VECTOR_FOR_EACH(pid, &members->listed) {
        uint64_t key = (uint64_t)*pid;
        if (*pid <= 0 || *pid == getpid())
            continue;
        *map_at(&present, key) = true;
        if (map_get(&refused_before, key))
            *map_at(&members->refused, key) = true;
        if (map_get(&refused_before, key) || map_get(&tracer->by_pid, key))
            continue;
        SCOPED(error_free_scoped) Error *error = tracer_attach(tracer, *pid);
        if (map_get(&tracer->by_pid, key))
            VECTOR_PUSH(joined, *pid);
        if (error && error_code(error) != ESRCH) {
            *map_at(&members->refused, key) = true;
            first = first ? first : TAKE(error);
        }
    }
    follow_moves(tracer, &present);
    return TAKE(first);
}
