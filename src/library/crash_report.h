// What the crash handler prints. It runs with all signals blocked.
#pragma once

#include <signal.h>

// The signals that report a crash.
#define FOR_EACH_FATAL_SIGNAL(number)                                                              \
    for (const int *at_ =                                                                          \
             (const int[]){SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, 0};          \
         ((number) = *at_); at_++)

void crash_report(int fd, const siginfo_t *signal, const ucontext_t *context);
