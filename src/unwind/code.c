#include "unwind/code.h"

void code_init(Code *code, const UnwindTarget *target, const CodeRegion *region, Arch arch) {
    code->target = target;
    code->region = region;
    code->arch = arch;
    code->window_start = 0;
    code->window = (Bytes){};
}

void code_init_whole(Code *code, const UnwindTables *tables) {
    code->whole = (CodeRegion){0, UINT64_MAX, .tables = tables};
    code_init(code, nullptr, &code->whole, tables->arch);
}

static Bytes read_window(Code *code, uint64_t address) {
    const CodeRegion *region = code->region;
    const UnwindTarget *target = code->target;
    if (address < region->start || address >= region->end)
        return (Bytes){};
    if (region->tables) {
        Bytes bytes = tables_bytes_at(region->tables, address - region->bias);
        return (Bytes){bytes.data, MIN(bytes.size, region->end - address)};
    }
    size_t size = MIN(sizeof code->copy, region->end - address);
    bool was_read =
        target->read_code && target->read_code(target->context, address, code->copy, size);
    return was_read ? (Bytes){code->copy, size} : (Bytes){};
}

Bytes code_bytes(Code *code, uint64_t address) {
    uint64_t offset = address - code->window_start;
    if (offset < code->window.size && code->window.size - offset >= LONGEST_INSTRUCTION)
        return bytes_slice(code->window, offset, code->window.size - offset);
    code->window_start = address;
    return code->window = read_window(code, address);
}

Instruction code_decode(Code *code, uint64_t address) {
    return cpu_of(code->arch)->decode(code_bytes(code, address));
}

CallKind code_call_before(Code *code, uint64_t address, uint64_t *target) {
    const UnwindTarget *process = code->target;
    if (!code_bytes(code, MAX(address - 8, code->region->start)).size)
        return CALL_UNREADABLE;
    for (const char *size = cpu_of(code->arch)->call_sizes; *size; size++) {
        uint64_t start = address - (uint64_t)*size;
        Instruction call = code_decode(code, start);
        if (call.size != (uint8_t)*size)
            continue;
        if (call.flow == FLOW_CALL_INDIRECT)
            return CALL_INDIRECT;
        *target = start + (uint64_t)call.distance;
        if (call.flow == FLOW_CALL && process->find(process->context, *target))
            return CALL_DIRECT;
    }
    return CALL_NONE;
}
