// Puts records from several streams in time order. Those of one time keep the order of their
// arrival. A zeroed queue is empty.
#pragma once

#include "base/vector.h"

typedef struct {
    uint64_t time;
    uint64_t arrival;
    const void *pointer;
    uint64_t tag;
} OrderItem;

typedef struct {
    VECTOR(OrderItem) heap;
    uint64_t arrivals;
} OrderQueue;

void order_deinit(OrderQueue *queue);
void order_push(OrderQueue *queue, uint64_t time, const void *pointer, uint64_t tag);
// Takes the earliest item out, unless there is none with a time of at most `limit`.
bool order_pop(OrderQueue *queue, uint64_t limit, OrderItem *item);

// The pointer of the earliest item. The queue is not empty.
static inline const void *order_peek(const OrderQueue *queue) {
    return queue->heap.items[0].pointer;
}

static inline size_t order_count(const OrderQueue *queue) {
    return queue->heap.count;
}
