// Loads a BPF program, keeps it busy for half a second of CPU time, and ends, which unloads it.
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "work.h"

int main(void) {
    // r0 = 5000; do r0 -= 1; while (r0 != 0); return r0
    struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 5000},
                              {.code = BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1},
                              {.code = BPF_JMP | BPF_JNE | BPF_K, .off = -2},
                              {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                                  .prog_name = "busy_filter"};
    load.insns = (uintptr_t)code;
    load.insn_cnt = sizeof code / sizeof *code;
    load.license = (uintptr_t)"Dual MIT/GPL";
    static union bpf_attr run;
    static char packet[64];
    run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    run.test.data_in = (uintptr_t)packet;
    run.test.data_size_in = sizeof packet;
    run.test.repeat = 1000;
    double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.5;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < until) {
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) != 0)
            return 1;
    }
    return 0;
}
