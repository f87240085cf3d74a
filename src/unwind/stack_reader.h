// Reads the target's memory during one walk: in place from the copy, or else through read_beyond.
#pragma once

#include <string.h>

#include "unwind/unwind.h"

typedef struct {
    StackCopy copy;
    uint8_t word_size, red_zone;
} StackReader;

static inline StackReader stack_reader(Arch arch, const StackCopy *copy) {
    return (StackReader){*copy, arch_info(arch)->word_size, arch_info(arch)->red_zone};
}

static inline bool stack_is_hole(const StackCopy *copy, uint64_t address) {
    uint64_t page = address / STACK_PAGE_SIZE - copy->start / STACK_PAGE_SIZE;
    return copy->holes[page / 64] >> page % 64 & 1;
}

static inline bool stack_spans(const StackCopy *copy, uint64_t address, size_t size) {
    return size <= copy->bytes.size && address - copy->start <= copy->bytes.size - size;
}

static inline bool stack_holds(const StackCopy *copy, uint64_t address, size_t size) {
    return stack_spans(copy, address, size) &&
           !(copy->holes &&
             (stack_is_hole(copy, address) || stack_is_hole(copy, address + size - 1)));
}

// An integer of up to 8 bytes.
static inline bool stack_read(const StackReader *stack, uint64_t address, size_t size,
                              uint64_t *value) {
    const StackCopy *copy = &stack->copy;
    uint64_t read = 0;
    if (LIKELY(size && stack_holds(copy, address, size)))
        memcpy(&read, copy->bytes.data + (address - copy->start), size);
    else if (!copy->read_beyond || !copy->read_beyond(copy->context, address, &read, size))
        return false;
    *value = read;
    return true;
}

static inline bool stack_read_word(const StackReader *stack, uint64_t address, uint64_t *value) {
    return stack->word_size == 8 ? stack_read(stack, address, 8, value)
                                 : stack_read(stack, address, 4, value);
}

// Whether a place lies just below sp, as opposed to above it or on another stack.
static inline bool stack_was_popped(uint64_t place, uint64_t sp) {
    enum { LARGEST_SAVE_AREA = 512 };
    return sp - place - 1 < LARGEST_SAVE_AREA;
}

typedef enum { SAVED_WAS_READ, SAVED_IS_RESTORED, SAVED_OUT_OF_REACH } SavedValue;

// Reads a register that a frame saved at `place`. An epilogue's CFI goes on naming the place after
// the register was popped. If that is in no red zone that we have, `*value` is left as it is.
static inline SavedValue stack_read_saved(const StackReader *stack, uint64_t place, uint64_t sp,
                                          uint64_t *value) {
    bool was_popped = stack_was_popped(place, sp);
    if (was_popped &&
        (sp - place > stack->red_zone ||
         (stack->copy.bytes.size && place < stack->copy.start && stack_spans(&stack->copy, sp, 1))))
        return SAVED_IS_RESTORED;
    return stack_read_word(stack, place, value) ? SAVED_WAS_READ
           : was_popped                         ? SAVED_IS_RESTORED
                                                : SAVED_OUT_OF_REACH;
}
