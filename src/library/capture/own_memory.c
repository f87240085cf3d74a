#include "library/capture/own_memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr uint64_t PAGE = STACK_PAGE_SIZE;
// A stack pointer further below what is known is taken for another stack's, which only costs time.
constexpr size_t LONGEST_STRIDE = 64 * MIB;

// Only the thread's own stack is remembered, since any other may be unmapped between two walks.
// A signal may interrupt an update, so each field is true by itself.
static thread_local __attribute__((tls_model("initial-exec"))) struct {
    _Atomic uint64_t high; // 0 until the first walk
    _Atomic uint64_t low;
    _Atomic uint64_t gap; // an unreadable page was seen below this
} thread_stack;

// The kernel copies the signal set before it looks at the operation, which is none. Unlike
// process_vm_readv or a pipe, this needs no descriptor and passes any sandbox.
static bool is_readable(uint64_t page) {
    int saved = errno;
    bool readable =
        page && syscall(SYS_rt_sigprocmask, -1, page, nullptr, 8) < 0 && errno == EINVAL;
    errno = saved;
    return readable;
}

static uint64_t page_of(uint64_t address) {
    return address & -PAGE;
}

// The kernel puts AT_RANDOM's bytes above the main thread's frames, and libc a thread's descriptor.
static uint64_t stack_top(void) {
    int saved = errno;
    uint64_t top = gettid() == getpid() ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
    errno = saved;
    return page_of(top) + PAGE;
}

// Upwards from `sp`, since reading below the main thread's stack would make it grow.
static void learn_stack(uint64_t sp) {
    if (!thread_stack.high) {
        uint64_t top = stack_top();
        thread_stack.low = top - PAGE;
        thread_stack.high = top;
    }
    uint64_t low = thread_stack.low;
    if (sp < thread_stack.gap || low - sp > LONGEST_STRIDE)
        return;
    for (uint64_t page = page_of(sp); page < low; page += PAGE) {
        if (!is_readable(page)) {
            thread_stack.gap = page + PAGE;
            return;
        }
    }
    thread_stack.low = page_of(sp);
}

Window window_of_thread(uint64_t sp) {
    if (UNLIKELY(!thread_stack.high || sp < thread_stack.low))
        learn_stack(sp);
    return (Window){thread_stack.low, thread_stack.high};
}

static bool holds(Window window, uint64_t low, uint64_t high) {
    return window.low <= low && high <= window.high;
}

Window window_of_caller(uint64_t sp) {
    Window window = window_of_thread(sp);
    return holds(window, sp, sp + 1) ? window : (Window){page_of(sp), page_of(sp) + PAGE};
}

bool window_reach(Window *window, uint64_t low, uint64_t high) {
    if (low >= high)
        return false;
    if (holds(*window, low, high))
        return true;
    Window next = window_of_thread(low);
    if (!holds(next, low, high)) {
        next = (Window){page_of(low), page_of(high - 1) + PAGE};
        for (uint64_t page = next.low; page != next.high; page += PAGE) {
            if ((page < window->low || page >= window->high) && !is_readable(page))
                return false;
        }
        if (window->low < next.low && next.low <= window->high)
            next.low = window->low;
    }
    *window = next;
    return true;
}

// Byte by byte and unchecked, since a sanitizer would object to reading other functions' frames.
__attribute__((no_sanitize("address", "thread"))) static bool
read_in_place(void *window, uint64_t address, void *out, size_t size) {
    if (!window_reach(window, address, address + size))
        return false;
    for (size_t index = 0; index < size; index++)
        ((uint8_t *)out)[index] = ((const volatile uint8_t *)address)[index];
    return true;
}

StackCopy window_as_stack(Window *window) {
    return (StackCopy){.read_beyond = read_in_place, .context = window};
}

Bytes own_page_at(uint64_t address) {
    if (!is_readable(page_of(address)))
        return (Bytes){};
    return (Bytes){(const uint8_t *)address, page_of(address) + PAGE - address};
}
