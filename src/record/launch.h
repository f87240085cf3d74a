// Runs the command as it would run without us: with the same descriptors, signals and limits.
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"

typedef struct {
    pid_t pid;     // 0 where there is no command, and once it is reaped
    int channel;   // holds the child before its exec, and brings back the reason if that fails
    int pidfd;     // readable once it has ended
    pid_t witness; // see launch_pass_signal
    int witness_channel;
} Launch;

#define NO_LAUNCH ((Launch){.channel = -1, .pidfd = -1, .witness_channel = -1})

// Forks a child that waits just before its exec. Call it before any thread is started.
// `user` may be null. The child gets `mask` as its signal mask.
[[nodiscard]] Error *launch_prepare(Launch *launch, char **command, const char *user,
                                    const sigset_t *mask);
// A command that was released runs on.
void launch_deinit(Launch *launch);

void launch_release(Launch *launch);
// Once `channel` is readable: why the command did not start, and a shell's status for that.
[[nodiscard]] Error *launch_outcome(Launch *launch, const char *program, int *status);

// Gives the command a signal that we received, unless it has had that one already.
void launch_pass_signal(Launch *launch, int signal);
// Reaps the command, which has ended, and gives its wait status.
int launch_reap(Launch *launch);
