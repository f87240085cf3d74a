#include "source/ptrace/stack_reader.h"

#include <sys/uio.h>

enum {
    FIRST_COPY = 16 * KIB, // of a stack whose end is not known
    GROWTH = 64 * KIB,     // a stack pointer further below those seen may be on another stack
    WARY_SAMPLES = 64,
};

void stack_reader_deinit(StackReader *reader) {
    VECTOR_FREE(&reader->memory);
}

// As far as it is mapped.
static size_t read_prefix(pid_t tid, uint64_t address, void *out, size_t size) {
    struct iovec local = {out, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return (size_t)MAX(got, 0);
}

static bool load_page(StackReader *reader, uint64_t address) {
    if (address == reader->page_address)
        return true;
    reader->page_address = UINT64_MAX;
    if (reader->bytes_read + sizeof reader->page > reader->limit ||
        read_prefix(reader->tid, address, reader->page, sizeof reader->page) < sizeof reader->page)
        return false;
    reader->bytes_read += sizeof reader->page;
    reader->page_address = address;
    return true;
}

static bool read_beyond(void *context, uint64_t address, void *out, size_t size) {
    StackReader *reader = context;
    reader->missed |= !reader->thread_is_still;
    if (reader->missed)
        return false;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % STACK_PAGE_SIZE;
        size_t part = MIN(size - done, STACK_PAGE_SIZE - offset);
        if (!load_page(reader, address + done - offset))
            return false;
        memcpy((char *)out + done, reader->page + offset, part);
        done += part;
    }
    reader->elsewhere |= address - reader->copy.start >= reader->limit;
    return true;
}

static bool covers(const StackExtent *extent, uint64_t sp) {
    return extent && sp < extent->top && sp + GROWTH >= extent->lowest_sp;
}

bool stack_reader_copy(StackReader *reader, pid_t tid, const Registers *registers,
                       const StackExtent *extent) {
    uint64_t sp = registers_sp(registers);
    uint64_t start = sp - arch_info(registers->arch)->red_zone;
    bool known = covers(extent, sp) && !extent->wary && extent->top - start <= reader->limit;
    size_t size = known ? extent->top - start : MIN(FIRST_COPY, reader->limit);
    VECTOR_RESERVE(&reader->memory, size);
    size_t got = read_prefix(tid, start, reader->memory.items, size);

    reader->tid = tid;
    reader->registers = registers;
    reader->copy = (StackCopy){
        start, {reader->memory.items, got}, .read_beyond = read_beyond, .context = reader};
    reader->bytes_read = got;
    reader->thread_is_still = !known || got < size;
    reader->missed = reader->elsewhere = false;
    reader->page_address = UINT64_MAX;
    return !reader->thread_is_still;
}

static void learn(const StackReader *reader, const UnwindResult *walk, StackExtent *extent) {
    uint64_t sp = registers_sp(reader->registers);
    // Past a large buffer it is cheaper to fetch the few pages that the walk needs.
    bool sparse = reader->thread_is_still && walk->top > sp + GROWTH + 4 * reader->bytes_read;
    if (reader->missed || reader->elsewhere || sparse)
        extent->wary = WARY_SAMPLES;
    else if (extent->wary)
        extent->wary--;
    if (reader->missed || reader->elsewhere || walk->top <= sp)
        return;

    if (walk->top == extent->top || (walk->end != END_COMPLETE && covers(extent, sp))) {
        extent->lowest_sp = MIN(extent->lowest_sp, sp);
        extent->top = MAX(extent->top, walk->top);
    } else {
        extent->lowest_sp = sp;
        extent->top = walk->top;
    }
}

const UnwindResult *stack_reader_deliver(StackReader *reader, pid_t pid, uint64_t time,
                                         const EventSink *sink, StackExtent *extent) {
    SampleEvent sample = {
        .cpu = CPU_UNKNOWN, .registers = reader->registers, .stack = reader->copy};
    const UnwindResult *walk =
        sink_deliver(sink, &(Event){EVENT_SAMPLE, pid, reader->tid, time, .sample = sample});
    if (walk && extent)
        learn(reader, walk, extent);
    return reader->missed ? NULL : walk;
}
