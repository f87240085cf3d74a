#include "source/order.h"

static bool precedes(const OrderItem *a, const OrderItem *b) {
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

void order_deinit(OrderQueue *queue) {
    VECTOR_FREE(&queue->heap);
}

void order_push(OrderQueue *queue, uint64_t time, const void *pointer, uint64_t tag) {
    OrderItem item = {time, queue->arrivals++, pointer, tag};
    size_t at = VECTOR_PUSH(&queue->heap, item);
    OrderItem *heap = queue->heap.items;
    for (; at && precedes(&item, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = item;
}

bool order_pop(OrderQueue *queue, uint64_t limit, OrderItem *item) {
    OrderItem *heap = queue->heap.items;
    if (!queue->heap.count || heap[0].time > limit)
        return false;
    *item = heap[0];
    size_t count = --queue->heap.count;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (precedes(&heap[count], &heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return true;
}
