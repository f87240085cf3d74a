#include "source/ptrace/stack_copier.h"

#include <sys/uio.h>

enum {
    FIRST_COPY = 16 * KIB, // of a stack whose end is not known
    GROWTH = 64 * KIB,     // a stack pointer further below those seen may be on another stack
    WARY_SAMPLES = 64,
};

void stack_copier_deinit(StackCopier *copier) {
    VECTOR_FREE(&copier->memory);
}

// As far as it is mapped.
static size_t read_prefix(pid_t tid, uint64_t address, void *out, size_t size) {
    struct iovec local = {out, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return (size_t)MAX(got, 0);
}

static bool load_page(StackCopier *copier, uint64_t address) {
    if (address == copier->page_address)
        return true;
    copier->page_address = UINT64_MAX;
    if (copier->bytes_read + sizeof copier->page > copier->limit ||
        read_prefix(copier->tid, address, copier->page, sizeof copier->page) < sizeof copier->page)
        return false;
    copier->bytes_read += sizeof copier->page;
    copier->page_address = address;
    return true;
}

static bool read_beyond(void *context, uint64_t address, void *out, size_t size) {
    StackCopier *copier = context;
    copier->missed |= !copier->thread_is_still;
    if (copier->missed)
        return false;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % STACK_PAGE_SIZE;
        size_t part = MIN(size - done, STACK_PAGE_SIZE - offset);
        if (!load_page(copier, address + done - offset))
            return false;
        memcpy((char *)out + done, copier->page + offset, part);
        done += part;
    }
    copier->elsewhere |= address - copier->copy.start >= copier->limit;
    return true;
}

static bool covers(const StackExtent *extent, uint64_t sp) {
    return extent && sp < extent->top && sp + GROWTH >= extent->lowest_sp;
}

bool stack_copier_copy(StackCopier *copier, pid_t tid, const Registers *registers,
                       const StackExtent *extent) {
    uint64_t sp = registers_sp(registers);
    uint64_t start = sp - arch_info(registers->arch)->red_zone;
    bool known = covers(extent, sp) && !extent->wary && extent->top - start <= copier->limit;
    size_t size = known ? extent->top - start : MIN(FIRST_COPY, copier->limit);
    VECTOR_RESERVE(&copier->memory, size);
    size_t got = read_prefix(tid, start, copier->memory.items, size);

    copier->tid = tid;
    copier->registers = registers;
    copier->copy = (StackCopy){
        start, {copier->memory.items, got}, .read_beyond = read_beyond, .context = copier};
    copier->bytes_read = got;
    copier->thread_is_still = !known || got < size;
    copier->missed = copier->elsewhere = false;
    copier->page_address = UINT64_MAX;
    return !copier->thread_is_still;
}

static void learn(const StackCopier *copier, const UnwindResult *walk, StackExtent *extent) {
    uint64_t sp = registers_sp(copier->registers);
    // Past a large buffer it is cheaper to fetch the few pages that the walk needs.
    bool sparse = copier->thread_is_still && walk->top > sp + GROWTH + 4 * copier->bytes_read;
    if (copier->missed || copier->elsewhere || sparse)
        extent->wary = WARY_SAMPLES;
    else if (extent->wary)
        extent->wary--;
    if (copier->missed || copier->elsewhere || walk->top <= sp)
        return;

    if (walk->top == extent->top || (walk->end != END_COMPLETE && covers(extent, sp))) {
        extent->lowest_sp = MIN(extent->lowest_sp, sp);
        extent->top = MAX(extent->top, walk->top);
    } else {
        extent->lowest_sp = sp;
        extent->top = walk->top;
    }
}

const UnwindResult *stack_copier_deliver(StackCopier *copier, pid_t pid, uint64_t time,
                                         const EventSink *sink, StackExtent *extent) {
    SampleEvent sample = {
        .cpu = CPU_UNKNOWN, .registers = copier->registers, .stack = copier->copy};
    const UnwindResult *walk =
        sink_deliver(sink, &(Event){EVENT_SAMPLE, pid, copier->tid, time, .sample = sample});
    if (walk && extent)
        learn(copier, walk, extent);
    return copier->missed ? nullptr : walk;
}
