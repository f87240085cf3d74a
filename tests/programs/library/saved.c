// Usage: saved CASE FIRST SECOND. Unwinds snapshots of two builds of sampled.c, whose functions are
// named `first` and `second`.
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "oracle.h"
#include "sampled.h"

enum { SKIPPED = 77 };

static spoor_unwinder *unwinder;
static Snapshot snapshot;
static spoor_sample sample;
static FILE *to_child, *from_child;

static void receive(void) {
    EXPECT(fread(&snapshot, sizeof snapshot, 1, from_child) == 1);
    sample = (spoor_sample){
        sample.pid, spoor_registers_of(SPOOR_CPU_NATIVE, snapshot.pc, snapshot.sp, snapshot.fp),
        snapshot.stack, snapshot.size};
}

// With `disguise`, it runs under that path in a mount namespace of its own, with the last one's
// pid.
static void launch(const char *program, const char *disguise) {
    int down[2];
    int up[2];
    EXPECT(!pipe2(down, O_CLOEXEC) && !pipe2(up, O_CLOEXEC));
    struct clone_args same_pid = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&sample.pid, .set_tid_size = 1};
    sample.pid = disguise ? (pid_t)syscall(SYS_clone3, &same_pid, sizeof same_pid) : fork();
    if (sample.pid == 0) {
        dup2(down[0], STDIN_FILENO);
        dup2(up[1], STDOUT_FILENO);
        EXPECT(!disguise ||
               (!unshare(CLONE_NEWNS) && !mount("", "/", "", MS_REC | MS_PRIVATE, NULL) &&
                !mount(program, disguise, "", MS_BIND, NULL)));
        _exit(execl(disguise ? disguise : program, program, NULL));
    }
    close(down[0]);
    close(up[1]);
    to_child = fdopen(down[1], "w");
    from_child = fdopen(up[0], "r");
    receive();
}

static void end_child(void) {
    (void)fclose(to_child);
    waitpid(sample.pid, NULL, 0);
}

static void expect_stack_of(const char *function) {
    spoor_trace *trace;
    EXPECT(!spoor_unwind_trace(unwinder, &sample, 0, &trace));
    EXPECT(!spoor_trace_print(trace, stdout));
    EXPECT(trace->end == SPOOR_END_COMPLETE);
    const char *expected[] = {"take_snapshot", "clobber_register", function, "main"};
    for (size_t index = 0; index < 4; index++)
        EXPECT(!strcmp(trace->frames[index].function, expected[index]));
    spoor_trace_free(trace);
}

static size_t steps_seen;
static spoor_step third_step;

static bool check_step(const spoor_step *step, void *stop_depth) {
    spoor_registers registers;
    spoor_step_registers(step, &registers);
    spoor_registers three = spoor_registers_of(SPOOR_CPU_NATIVE, step->address, step->sp, 0);
    for (int number = 0; number < 33; number++)
        EXPECT(!three.value[number] || registers.value[number] == three.value[number]);
    bool is_known = registers.known >> MARKED_NUMBER & 1;
    EXPECT(step->depth != 0 || !is_known);
    EXPECT(step->depth != 2 || (is_known && registers.value[MARKED_NUMBER] == MARK));
    third_step = step->depth == 2 ? *step : third_step;
    EXPECT(step->depth == steps_seen++);
    return step->depth != (size_t)stop_depth;
}

static void expect_walk(spoor_sample given, size_t limit, size_t stop_depth, size_t steps,
                        spoor_end reason) {
    spoor_end end;
    steps_seen = 0;
    EXPECT(!spoor_unwind(unwinder, &given, limit, check_step, (void *)stop_depth, &end));
    EXPECT(steps_seen == steps && end == reason);
}

static void expect_refusal(spoor_error *error, const char *words) {
    EXPECT(error && strstr(spoor_error_message(error), words));
    spoor_error_free(error);
}

static void check_ends(void) {
    expect_walk(sample, 0, 99, 7, SPOOR_END_COMPLETE);
    expect_walk(sample, 7, 99, 7, SPOOR_END_COMPLETE);
    expect_walk(sample, 3, 99, 3, SPOOR_END_TRUNCATED);
    expect_walk(sample, 0, 1, 2, SPOOR_END_STOPPED);
    spoor_sample changed = sample;
    changed.stack_size = 0;
    expect_walk(changed, 0, 99, 1, SPOOR_END_TRUNCATED);
#ifdef __x86_64__
    changed = sample; // from the third frame, whose size varies, so that only bp tells it
    changed.stack_address = snapshot.sp;
    changed.registers = spoor_registers_of(SPOOR_CPU_NATIVE, third_step.address, third_step.sp, 0);
    changed.registers.known &= ~(1 << 6);
    expect_walk(changed, 0, 99, 1, SPOOR_END_BROKEN);
#endif
    spoor_trace *trace;
    changed.registers.known = 0;
    expect_refusal(spoor_unwind_trace(unwinder, &changed, 0, &trace), "program counter");
    changed.registers = spoor_registers_of((spoor_cpu)99, 1, 2, 3);
    expect_refusal(spoor_unwind_trace(unwinder, &changed, 0, &trace), "CPU");
    expect_refusal(spoor_unwinder_set_mappings(unwinder, 1, &(spoor_mapping){2, 1}, 1),
                   "ends before");
}

static void check_given_mappings(void) {
    static char lines[64][512];
    spoor_mapping mappings[64];
    size_t count = 0;
    (void)snprintf(lines[0], sizeof *lines, "/proc/%d/maps", sample.pid);
    for (FILE *maps = fopen(lines[0], "r"); fgets(lines[count], sizeof *lines, maps);) {
        char *at = lines[count];
        *strchr(at, '\n') = 0;
        mappings[count] = (spoor_mapping){strtoull(at, &at, 16), .path = strchr(lines[count], '/')};
        mappings[count].end = strtoull(at + 1, &at, 16);
        mappings[count].offset = strtoull(at + 6, NULL, 16);
        count += at[3] == 'x';
    }
    end_child();
    spoor_trace *trace;
    expect_refusal(spoor_unwind_trace(unwinder, &sample, 0, &trace), "");
    EXPECT(!spoor_unwinder_set_mappings(unwinder, sample.pid, mappings, count));
    expect_stack_of("first");

    mappings[0].build_id = "0123456789abcdef";
    EXPECT(!spoor_unwinder_set_mappings(unwinder, sample.pid, mappings, count));
    EXPECT(!spoor_unwind_trace(unwinder, &sample, 0, &trace) && !trace->frames[0].function);
    spoor_trace_free(trace);
    spoor_unwinder_forget(unwinder, sample.pid);
    expect_refusal(spoor_unwind_trace(unwinder, &sample, 0, &trace), "");
}

// Goes on as process 1 of new pid and mount namespaces, where it alone hands out pids.
static void enter_namespaces(void) {
    int status;
    if (unshare(CLONE_NEWPID | CLONE_NEWNS) != 0)
        _exit(SKIPPED);
    if (fork() > 0)
        _exit(wait(&status) < 0 || status);
    EXPECT(!mount("", "/", "", MS_REC | MS_PRIVATE, NULL) &&
           !mount("proc", "/proc", "proc", 0, NULL));
}

int main(int argc, char **argv) {
    const char *name = argv[argc - 3];
    if (!strcmp(name, "pid_reuse"))
        enter_namespaces();
    EXPECT(!spoor_unwinder_create(NULL, &unwinder));
    launch(argv[2], NULL);
    if (!strcmp(name, "given_mappings")) {
        check_given_mappings();
    } else if (!strcmp(name, "ends")) {
        check_ends();
    } else if (!strcmp(name, "exec")) {
        for (int turn = 0; turn < 4; turn++) {
            expect_stack_of(turn % 2 ? "second" : "first");
            EXPECT(fprintf(to_child, "%s\n", argv[3 - turn % 2]) > 0 && !fflush(to_child));
            receive();
        }
        expect_stack_of("first");
        end_child();
        expect_stack_of("first");
    } else {
        // Another program, under the same pid, path and addresses.
        pid_t pid = sample.pid;
        expect_stack_of("first");
        end_child();
        launch(argv[3], argv[2]);
        EXPECT(sample.pid == pid);
        expect_stack_of("second");
    }
    spoor_unwinder_free(unwinder);
    return 0;
}
