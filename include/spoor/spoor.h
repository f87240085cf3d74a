// libspoor gives a program its own call stacks, with names, and unwinds stacks that were saved from
// other processes. It needs no frame pointers and no set-up call. It never exits or aborts, and
// prints only where it is told to. Compile and link with `pkg-config --cflags --libs spoor`.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// # Capturing addresses

// These calls are thread-safe and async-signal-safe from the first use. They take no lock, allocate
// nothing and leave errno alone. A damaged stack ends the walk. Each returns how many addresses it
// stored, innermost first.

// As backtrace(3): return addresses, starting with the one in the calling function.
int spoor_backtrace(void **frames, int capacity);

// The same without the innermost `skip` frames.
int spoor_backtrace_skip(void **frames, int capacity, int skip);

// The stack that a signal interrupted, starting with the interrupted instruction. `context` is the
// ucontext_t that an SA_SIGINFO handler gets as its third argument.
int spoor_backtrace_context(const void *context, void **frames, int capacity);

// # Errors

// A call that can fail returns NULL for success, or an error that the caller frees.
typedef struct spoor_error spoor_error;

// One line that names the cause. It lasts as long as the error.
const char *spoor_error_message(const spoor_error *error);

// The errno value behind the error, or 0.
int spoor_error_code(const spoor_error *error);

// Accepts NULL, as every call that frees does.
void spoor_error_free(spoor_error *error);

// # Backtraces with names

// These calls are thread-safe but not async-signal-safe. Names come from symbol tables, DWARF and
// separate debug files. What was read stays cached for later calls.

// Why a stack ends where it does.
typedef enum spoor_end {
    SPOOR_END_COMPLETE,  // it reached the thread's first function
    SPOOR_END_TRUNCATED, // the saved bytes ran out, or the depth limit was met
    SPOOR_END_BROKEN,    // unwind data or a register is missing, or the stack is damaged
    SPOOR_END_STOPPED,   // a callback asked to stop
    SPOOR_END_UNKNOWN    // the trace was made from bare addresses
} spoor_end;

// One function. Inlined calls have frames of their own, which share the address of the real one.
// Strings are NULL and `line` is 0 where they are unknown.
typedef struct spoor_frame {
    uint64_t address;        // as spoor_backtrace gives it
    uint64_t binary_address; // of the instruction in `binary`, as addr2line takes it
    const char *binary;
    const char *function; // demangled
    const char *file;
    uint32_t line;
    bool inlined; // into the next frame
    bool guessed; // found without unwind data
} spoor_frame;

// Frames, innermost first. A trace owns its strings.
typedef struct spoor_trace {
    const spoor_frame *frames;
    size_t count;
    spoor_end end;
} spoor_trace;

// The calling function's backtrace, without the innermost `skip` real frames.
spoor_error *spoor_trace_capture(int skip, spoor_trace **trace);

// Names addresses that were captured earlier, while their libraries are still loaded. Set
// `from_context` if spoor_backtrace_context gave them, as the first is then no return address.
spoor_error *spoor_trace_resolve(void *const *frames, int count, bool from_context,
                                 spoor_trace **trace);

// One line a frame, safe for a terminal, and a last one if the stack is not whole.
spoor_error *spoor_trace_print(const spoor_trace *trace, FILE *stream);

void spoor_trace_free(spoor_trace *trace);

// # Crash handler

// From now on SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP and SIGSYS print the thread's
// backtrace to `fd`. The signal then takes its course: the earlier handler, or death and a core
// dump. Names are looked up in a short-lived child process, so a corrupt or locked heap cannot hang
// the program. Calling it again changes `fd`. It also prepares the calling thread.
spoor_error *spoor_crash_handler_install(int fd);

// Gives the calling thread an alternate signal stack until it ends, unless it has one. Without
// one, a thread whose stack overflows dies with no report.
spoor_error *spoor_crash_handler_prepare_thread(void);

// # Saved stacks

// For tools that gather registers and stack bytes themselves. An unwinder keeps binaries, unwind
// rules and names across calls and processes. One thread uses it at a time.
typedef struct spoor_unwinder spoor_unwinder;

// `sysroot` is NULL, or a folder with another machine's binaries for spoor_unwinder_set_mappings.
spoor_error *spoor_unwinder_create(const char *sysroot, spoor_unwinder **unwinder);

void spoor_unwinder_free(spoor_unwinder *unwinder);

// An executable mapping, as a line of /proc/PID/maps or a PERF_RECORD_MMAP2 gives it.
typedef struct spoor_mapping {
    uint64_t start, end, offset;
    const char *path;     // NULL for generated code
    const char *build_id; // in hex, or NULL; a file of another build is not used
} spoor_mapping;

// Describes a process that has ended or ran elsewhere, in place of all that was known of `pid`.
// /proc is not consulted for it until it is forgotten.
spoor_error *spoor_unwinder_set_mappings(spoor_unwinder *unwinder, pid_t pid,
                                         const spoor_mapping *mappings, size_t count);

// Drops what is known of `pid`.
void spoor_unwinder_forget(spoor_unwinder *unwinder, pid_t pid);

typedef enum spoor_cpu {
    SPOOR_CPU_NATIVE,
    SPOOR_CPU_X86_64,
    SPOOR_CPU_I386,
    SPOOR_CPU_AARCH64
} spoor_cpu;

// Registers by their DWARF numbers, with the program counter after the general ones: 16 on x86-64,
// 8 on i386 and 32 on aarch64. Bit N of `known` says that value[N] is real.
typedef struct spoor_registers {
    spoor_cpu cpu;
    uint64_t known;
    uint64_t value[33];
} spoor_registers;

// The three registers that ordinary code needs. On aarch64 add the link register, number 30.
spoor_registers spoor_registers_of(spoor_cpu cpu, uint64_t ip, uint64_t sp, uint64_t fp);

// One thread at one moment.
typedef struct spoor_sample {
    pid_t pid; // as the caller sees it; the process may be in any container
    spoor_registers registers;
    const void *stack;
    size_t stack_size;
    uint64_t stack_address; // where stack[0] was; 0 stands for the stack pointer
} spoor_sample;

// One real frame of a saved stack. It lasts until the callback returns.
typedef struct spoor_step {
    size_t depth;     // 0 for the innermost
    uint64_t address; // the sampled instruction, or a return address
    uint64_t sp;
    bool guessed; // found without unwind data
} spoor_step;

// Returns whether to go on.
typedef bool spoor_step_callback(const spoor_step *step, void *context);

// The registers in this frame, as far as the sample and the unwind data tell them.
void spoor_step_registers(const spoor_step *step, spoor_registers *registers);

// Calls back for each frame, up to `depth_limit` of them, or 65,536 if that is 0. Unless `pid` was
// given mappings, they are read from /proc, and again after an exec, a reuse of the pid or a change
// of libraries.
spoor_error *spoor_unwind(spoor_unwinder *unwinder, const spoor_sample *sample, size_t depth_limit,
                          spoor_step_callback *callback, void *context, spoor_end *end);

// The same walk as a trace with names.
spoor_error *spoor_unwind_trace(spoor_unwinder *unwinder, const spoor_sample *sample,
                                size_t depth_limit, spoor_trace **trace);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
