// Walks stacks that are filled with the most misleading words, between pages that fault.
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "oracle.h"

enum { SIZE = 1 << 16, WORDS = SIZE / 8 };

static Stack real;

static void note_real_frames(int number) {
    (void)number;
    real.count = spoor_backtrace(real.frames, ROOM);
}

static KEEP void with_frame_pointer(int size) {
    __asm__ volatile("" : : "r"(__builtin_alloca(size)) : "memory");
    check_backtrace();
    (void)raise(SIGUSR1);
    NO_TAIL_CALL();
}

static uint64_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 24;
}

static uint64_t misleading_word(const uint64_t *stack) {
    switch (next_random() % 8) {
    case 0:
        return next_random() << next_random() % 40;
    case 1:
        return -(next_random() % 64);
    case 2:
    case 3:
        return (uintptr_t)stack - SIZE / 8 + next_random() % (SIZE + SIZE / 4);
    default:
        return (uintptr_t)real.frames[next_random() % (uint64_t)real.count];
    }
}

static int walk_from(uint64_t pc, uint64_t sp, uint64_t fp) {
    ucontext_t context = {0};
#ifdef __x86_64__
    context.uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
    context.uc_mcontext.gregs[REG_RSP] = (greg_t)sp;
    context.uc_mcontext.gregs[REG_RBP] = (greg_t)fp;
#else
    context.uc_mcontext.pc = pc;
    context.uc_mcontext.sp = sp;
    context.uc_mcontext.regs[29] = fp;
#endif
    void *frames[ROOM];
    return spoor_backtrace_context(&context, frames, ROOM);
}

// Overwrites its own return address, as an overflow would, for the length of one walk.
static KEEP void check_overwritten_return(void) {
    void *volatile *place = (void *volatile *)__builtin_frame_address(0) + 1;
    void *saved = *place;
    void *frames[ROOM];
    *place = (void *)0x4141414141414141;
    int count = spoor_backtrace(frames, ROOM);
    *place = saved;
    EXPECT(count == 1);
}

int main(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_real_frames}, NULL);
    with_frame_pointer(64);
    check_overwritten_return();

    char *area = mmap(NULL, 3 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t *stack = (uint64_t *)(area + SIZE);
    long frames = 0;
    for (int round = 0; round < 20; round++) {
        // A stack that has shrunk since the last walk must not be trusted for its old size.
        size_t words = round % 2 ? WORDS / 2 : WORDS;
        mprotect(stack, SIZE, PROT_NONE);
        mprotect(stack, words * 8, PROT_READ | PROT_WRITE);
        for (size_t index = 0; index < words; index++)
            stack[index] = misleading_word(stack);
        for (int walk = 0; walk < 2000; walk++)
            frames += walk_from(misleading_word(stack),
                                walk % 4 ? (uintptr_t)&stack[next_random() % WORDS]
                                         : misleading_word(stack),
                                misleading_word(stack));
    }
    EXPECT(frames > 42000); // many walks went past their first frame
    check_backtrace();
    return 0;
}
