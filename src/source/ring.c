#include "source/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

// Enough of a perf sample to hold its time.
enum { SAMPLE_PREFIX = 64 };
enum { PREFETCHED_BYTES = 512 };

static size_t page_size(void) {
    return (size_t)getpagesize();
}

Error *ring_map_perf(int fd, size_t size, const PerfLayout *layout, Ring *ring) {
    struct perf_event_mmap_page *control =
        mmap(nullptr, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (control == MAP_FAILED)
        return error_system(errno, "cannot map a ring for perf events");
    *ring = (Ring){.layout = layout,
                   .data = (const uint8_t *)control + page_size(),
                   .size = size,
                   .head = (const uint64_t *)&control->data_head,
                   .tail = (uint64_t *)&control->data_tail};
    return nullptr;
}

Error *ring_map_bpf(int fd, size_t size, size_t largest_record, Ring *ring) {
    size_t page = page_size();
    void *tail = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (tail == MAP_FAILED)
        return error_system(errno, "cannot map a BPF ring");
    size_t overhang = MIN(largest_record, size);
    void *head = mmap(nullptr, page + size + overhang, PROT_READ, MAP_SHARED, fd, (off_t)page);
    if (head == MAP_FAILED) {
        Error *error = error_system(errno, "cannot map a BPF ring");
        munmap(tail, page);
        return error;
    }
    *ring = (Ring){.data = (const uint8_t *)head + page,
                   .size = size,
                   .overhang = overhang,
                   .head = head,
                   .tail = tail};
    return nullptr;
}

void ring_unmap(Ring *ring) {
    munmap((void *)(ring->data - page_size()), page_size() + ring->size + ring->overhang);
    if (!ring->layout)
        munmap(ring->tail, page_size());
}

void ring_set_deinit(RingSet *set) {
    VECTOR_FREE(&set->rings);
    order_deinit(&set->heads);
    VECTOR_FREE(&set->joined);
}

void ring_set_catch_up(RingSet *set) {
    VECTOR_FOR_EACH(ring, &set->rings) {
        ring->end = __atomic_load_n(ring->head, __ATOMIC_ACQUIRE);
        ring->room = ring->size - (ring->end - *ring->tail);
    }
}

// Records are aligned to 8 bytes, so no header wraps.
static const void *next_header(const Ring *ring) {
    return ring->data + (ring->at & (ring->size - 1));
}

static Bytes perf_bytes(RingSet *set, const Ring *ring, size_t size) {
    size_t before_end = ring->size - (ring->at & (ring->size - 1));
    if (LIKELY(size <= before_end))
        return (Bytes){next_header(ring), size};
    set->joined.count = 0;
    buffer_append(&set->joined, next_header(ring), before_end);
    buffer_append(&set->joined, ring->data, size - before_end);
    return buffer_bytes(&set->joined);
}

// Queues the ring's next record, with its size as the tag. False if that is still being written.
static bool queue_next(RingSet *set, Ring *ring, uint64_t limit) {
    if (ring->at >= ring->end)
        return true;
    uint64_t time;
    size_t size;
    if (ring->layout) {
        const struct perf_event_header *header = next_header(ring);
        size = header->size;
        size_t needed = header->type == PERF_RECORD_SAMPLE ? MIN(size, SAMPLE_PREFIX) : size;
        time = perf_record_time(ring->layout, perf_bytes(set, ring, needed));
    } else {
        size = __atomic_load_n((const uint32_t *)next_header(ring), __ATOMIC_ACQUIRE);
        if (size & BPF_RINGBUF_BUSY_BIT)
            return false;
        memcpy(&time, (const uint8_t *)next_header(ring) + BPF_RINGBUF_HDR_SZ, sizeof time);
    }
    if (time <= limit)
        order_push(&set->heads, time, ring, size);
    return true;
}

static Bytes take_record(RingSet *set, Ring *ring, size_t size) {
    Bytes record = ring->layout
                       ? perf_bytes(set, ring, size)
                       : (Bytes){(const uint8_t *)next_header(ring) + BPF_RINGBUF_HDR_SZ, size};
    ring->at += ring->layout ? size : (BPF_RINGBUF_HDR_SZ + size + 7) / 8 * 8;
    // Another CPU wrote the next record; its header and registers can arrive while this one is
    // used.
    if (ring->at < ring->end && ring->layout)
        perf_record_expect(next_header(ring), size);
    else if (ring->at < ring->end)
        prefetch_bytes(next_header(ring), PREFETCHED_BYTES);
    return record;
}

// A ring that several CPUs share may hide finished records behind an unfinished one, and those
// must not be overtaken by what their threads did later.
static bool walk(RingSet *set, const unsigned *only_tag, uint64_t limit, RecordVisitor *visit,
                 void *context) {
    bool clear = true;
    VECTOR_FOR_EACH(ring, &set->rings) {
        ring->at = *ring->tail;
        if (!only_tag || ring->tag == *only_tag)
            clear &= queue_next(set, ring, limit);
    }
    for (OrderItem item; order_pop(&set->heads, UINT64_MAX, &item);) {
        if (!clear)
            continue;
        Ring *ring = (Ring *)item.pointer;
        visit(context, ring, take_record(set, ring, item.tag));
        if (!only_tag)
            __atomic_store_n(ring->tail, ring->at, __ATOMIC_RELEASE);
        clear = queue_next(set, ring, limit);
    }
    return clear;
}

bool ring_set_consume(RingSet *set, uint64_t limit, RecordVisitor *visit, void *context) {
    return walk(set, nullptr, limit, visit, context);
}

void ring_set_preview(RingSet *set, unsigned tag, uint64_t limit, RecordVisitor *visit,
                      void *context) {
    walk(set, &tag, limit, visit, context);
}
