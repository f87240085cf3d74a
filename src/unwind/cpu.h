// What unwinding must know of each CPU beyond its registers.
#pragma once

#include "unwind/instruction.h"
#include "unwind/rule.h"

enum { NO_REGISTER = 0xff };

typedef struct {
    uint64_t code_mask; // the bits of a return address that are not a signature
    uint8_t link_register;
    // Gives the rule for code that is known by its bytes, at `address` or starting just after it.
    bool (*recognize)(const UnwindTables *tables, uint64_t address, FullRule *rule);
    Instruction (*decode)(Bytes code);
    const char *call_sizes; // likeliest first
    // A system call whose result is tested at once, as clone's is; and the number of exit.
    Bytes clone_marks[2], exit_marks[2];
    Bytes exec_call; // execve as C libraries make it, up to where it returns to; or nothing
} Cpu;

extern const Cpu cpu_x86_64, cpu_i386, cpu_aarch64;

// For any Arch but ARCH_UNKNOWN.
static inline const Cpu *cpu_of(Arch arch) {
    return arch == ARCH_X86_64 ? &cpu_x86_64 : arch == ARCH_I386 ? &cpu_i386 : &cpu_aarch64;
}

// The rule at a function's first instruction, and all through a leaf that keeps no frame.
static inline CompactRule entry_rule(Arch arch) {
    int pushed = cpu_of(arch)->link_register == NO_REGISTER ? arch_info(arch)->word_size : 0;
    return (CompactRule){RULE_FROM_SP, (unsigned)pushed, (int16_t)-pushed};
}

// For code that is known by its bytes.

#define MARK(literal) {(const uint8_t *)(literal), sizeof(literal) - 1}
#define CODE(literal) ((Bytes)MARK(literal))

static inline bool code_starts_with(Bytes code, Bytes wanted) {
    return code.size >= wanted.size && memcmp(code.data, wanted.data, wanted.size) == 0;
}

static inline bool code_is_at(const UnwindTables *tables, uint64_t address, Bytes wanted) {
    return code_starts_with(tables_bytes_at(tables, address), wanted);
}

// The rule of a signal frame in which the kernel saved these registers, in order, from sp + offset.
static inline FullRule signal_frame_rule(Arch arch, int32_t offset, const uint8_t *numbers,
                                         size_t count) {
    const ArchInfo *info = arch_info(arch);
    FullRule rule = {.row.cfa = {VALUE_IN_REGISTER, info->sp},
                     .return_register = info->pc,
                     .is_signal_frame = true,
                     .was_not_called = true};
    for (size_t index = 0; index < count; index++, offset += info->word_size) {
        if (numbers[index] != NO_REGISTER)
            rule.row.registers[numbers[index]] = (ValueRule){VALUE_AT_OFFSET, offset};
    }
    return rule;
}

// The rule of the code that a coroutine's function returns to.
static inline FullRule context_root_rule(void) {
    return (FullRule){.row.registers[0] = {VALUE_UNDEFINED}, .was_not_called = true};
}
