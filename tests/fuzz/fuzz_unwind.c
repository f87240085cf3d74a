// The input serves at once as CFI or Go's table, as the machine code, and as the stack.
#include "base/memory.h"
#include "unwind/fde.h"

enum { FDE_LIMIT = 8, FRAME_LIMIT = 64, STACK_START = 0x1000 };

static Bytes bytes_at(void *context, uint64_t address) {
    const Bytes *input = context;
    return bytes_slice(*input, address % input->size, input->size - address % input->size);
}

static const CodeRegion *find_region(void *context, uint64_t address) {
    const CodeRegion *regions = context;
    return address < regions[0].end   ? &regions[0]
           : address < regions[1].end ? &regions[1]
                                      : nullptr;
}

static void unwind_from(const UnwindTables *tables, Bytes input, uint64_t pc) {
    static UnwindCache *cache;
    cache = cache ? cache : memory_allocate(1, unwind_cache_size());
    CodeRegion regions[] = {{0, UINT64_MAX / 2, 0, tables}, {UINT64_MAX / 2, UINT64_MAX - 4096}};
    Registers registers = {.arch = tables->arch};
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        registers_set(&registers, number, STACK_START + 8 * number);
    registers_set(&registers, arch_info(tables->arch)->pc, pc);
    UnwindFrame frames[FRAME_LIMIT];
    UnwindResult result = {frames, FRAME_LIMIT};
    unwind_stack(cache, &(UnwindTarget){find_region, .context = regions, .layout = tables->id},
                 &registers, &(StackCopy){STACK_START, input}, &result);
    if (result.count == 0 || result.count > FRAME_LIMIT || result.end > END_BROKEN)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint32_t id;
    if (size < 2)
        return 0;
    Bytes input = {data, size - 1};
    uint8_t choice = data[size - 1];
    UnwindTables tables = {++id, 1 + choice % 3, .entry = 1, .bytes_at = bytes_at,
                           .context = &input};
    GoTable go;
    if (go_table_parse(input, &go)) {
        tables.go = &go;
        unwind_from(&tables, input, go.text_start + choice);
    }
    tables_read_header(&tables, 0);
    unwind_from(&tables, input, choice);

    FdeIndexEntry index[FDE_LIMIT];
    uint64_t ends[FDE_LIMIT] = {};
    FrameSection *section = &tables.eh_frame;
    *section = (FrameSection){input, 1 << 20, arch_info(tables.arch)->word_size, choice & 128,
                              .index = index};
    tables.id = ++id;
    Fde fde;
    for (uint64_t next = 0; section->index_count < FDE_LIMIT && fde_next(section, &next, &fde);) {
        ends[section->index_count] = fde.end;
        index[section->index_count++] = (FdeIndexEntry){fde.start, fde.offset};
    }
    for (size_t number = 0; number < section->index_count; number++)
        unwind_from(&tables, input, MIN(index[number].start + choice, ends[number] - 1));
    return 0;
}
