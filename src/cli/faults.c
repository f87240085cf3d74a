#include "cli/faults.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static volatile sig_atomic_t saw_truncation;

static void replace_page(int number, siginfo_t *fault, [[maybe_unused]] void *context) {
    size_t size = getauxval(AT_PAGESZ);
    void *page = (void *)((uintptr_t)fault->si_addr & ~(size - 1));
    if (fault->si_code == BUS_ADRERR &&
        mmap(page, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page) {
        saw_truncation = true;
        return;
    }
    signal(number, SIG_DFL);
    raise(number);
}

void faults_survive_truncation(void) {
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_page, .sa_flags = SA_SIGINFO},
              nullptr);
}

bool faults_saw_truncation(void) {
    return saw_truncation;
}
