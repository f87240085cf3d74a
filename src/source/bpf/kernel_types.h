// The few fields of the kernel's own types that the BPF program reads. libbpf finds them by name in
// the running kernel.
#pragma once

#include <linux/types.h>

#define RELOCATED __attribute__((preserve_access_index))

enum { PF_KTHREAD = 0x00200000 };

struct ns_common {
    unsigned int inum;
} RELOCATED;

struct pid_namespace {
    struct ns_common ns;
} RELOCATED;

// Its layout has never changed, and each relocated type costs a search at start-up.
struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[];
} RELOCATED;

struct mm_struct {
    unsigned long end_code, start_stack;
} RELOCATED;

#ifdef __x86_64__
struct desc_struct {
    __u64 bits;
};

struct thread_struct {
    struct desc_struct tls_array[3];
    unsigned long fsbase;
} RELOCATED;
#else
struct thread_struct {
    struct {
        unsigned long tp_value;
    } RELOCATED uw;
} RELOCATED;
#endif

struct task_struct {
    unsigned int flags;
    struct mm_struct *mm;
    int pid, tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long sas_ss_sp, sas_ss_size;
    struct thread_struct thread;
} RELOCATED;
