#include "source/perf/registers.h"

#include <string.h>

enum { NONE = UINT8_MAX };

// DWARF's numbers by perf's. The gap is for the flags and the segment registers.
// clang-format off
static const uint8_t x86_64_numbers[] = {
    X86_64_RAX, X86_64_RBX, X86_64_RCX, X86_64_RDX, X86_64_RSI, X86_64_RDI, X86_64_RBP, X86_64_RSP,
    X86_64_RIP, NONE, NONE, NONE, NONE, NONE, NONE, NONE,
    X86_64_R8, X86_64_R9, X86_64_R10, X86_64_R11, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15,
};
static const uint8_t i386_numbers[] = {
    I386_EAX, I386_EBX, I386_ECX, I386_EDX, I386_ESI, I386_EDI, I386_EBP, I386_ESP, I386_EIP,
};
// clang-format on

static unsigned dwarf_number(Arch arch, unsigned bit) {
    if (arch == ARCH_X86_64)
        return bit < COUNT_OF(x86_64_numbers) ? x86_64_numbers[bit] : NONE;
    if (arch == ARCH_I386)
        return bit < COUNT_OF(i386_numbers) ? i386_numbers[bit] : NONE;
    return arch == ARCH_AARCH64 && bit <= AARCH64_PC ? bit : NONE;
}

uint64_t perf_register_mask(Arch machine) {
    uint64_t mask = 0;
    for (unsigned bit = 0; bit < REGISTER_COUNT; bit++)
        mask |= (uint64_t)(dwarf_number(machine, bit) != NONE) << bit;
    return mask;
}

bool perf_registers_decode(Arch machine, bool is_32_bit, uint64_t mask, const uint8_t *values,
                           Registers *registers) {
    if (machine == ARCH_UNKNOWN || (machine == ARCH_AARCH64 && is_32_bit))
        return false;
    Arch arch = is_32_bit ? ARCH_I386 : machine;
    registers->arch = arch;
    registers->known = 0;
    for (; mask; mask &= mask - 1, values += sizeof(uint64_t)) {
        unsigned number = dwarf_number(arch, (unsigned)__builtin_ctzll(mask));
        uint64_t value;
        memcpy(&value, values, sizeof value);
        if (number != NONE)
            registers_set(registers, number, arch == ARCH_I386 ? (uint32_t)value : value);
    }
    const ArchInfo *info = arch_info(arch);
    return registers->known >> info->pc & registers->known >> info->sp & 1;
}

void perf_registers_forget_unsaved(Registers *registers) {
    static const uint8_t unsaved[] = {X86_64_RBX, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15};
    if (registers->arch != ARCH_X86_64)
        return;
    uint64_t mask = 0;
    for (size_t i = 0; i < COUNT_OF(unsaved); i++) {
        if ((registers->known >> unsaved[i] & 1) && registers->value[unsaved[i]] != UINT64_MAX)
            return;
        mask |= UINT64_C(1) << unsaved[i];
    }
    registers->known &= ~mask;
}
