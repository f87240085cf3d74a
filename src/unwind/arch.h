// The CPUs whose stacks we unwind, on any host, and their registers.
#pragma once

#include "base/common.h"

// Stored in .spoor files.
typedef enum { ARCH_UNKNOWN, ARCH_X86_64, ARCH_I386, ARCH_AARCH64, ARCH_COUNT } Arch;

#if defined(__x86_64__)
#define ARCH_HOST ARCH_X86_64
#elif defined(__aarch64__)
#define ARCH_HOST ARCH_AARCH64
#else
#error "spoor runs on x86-64 and aarch64"
#endif

// DWARF's register numbers. The program counter takes the first number after the general ones.
// clang-format off
enum {
    X86_64_RAX, X86_64_RDX, X86_64_RCX, X86_64_RBX, X86_64_RSI, X86_64_RDI, X86_64_RBP, X86_64_RSP,
    X86_64_R8, X86_64_R9, X86_64_R10, X86_64_R11, X86_64_R12, X86_64_R13, X86_64_R14, X86_64_R15,
    X86_64_RIP,
};
enum { I386_EAX, I386_ECX, I386_EDX, I386_EBX, I386_ESP, I386_EBP, I386_ESI, I386_EDI, I386_EIP };
enum { AARCH64_FP = 29, AARCH64_LR, AARCH64_SP, AARCH64_PC };
// clang-format on

enum { REGISTER_COUNT = AARCH64_PC + 1 };

typedef struct {
    Arch arch;
    uint64_t known; // bit N: value[N] is real
    uint64_t value[REGISTER_COUNT];
} Registers;

typedef struct {
    const char *name; // as `uname -m` gives it
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t pc, sp, fp;
    uint8_t red_zone; // bytes below sp that a function may use
} ArchInfo;

const ArchInfo *arch_info(Arch arch);
Arch arch_of_elf_machine(unsigned machine);
Arch arch_of_name(const char *name);

static inline void registers_set(Registers *registers, unsigned number, uint64_t value) {
    registers->value[number] = value;
    registers->known |= UINT64_C(1) << number;
}

static inline bool registers_has(const Registers *registers, unsigned number) {
    return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline uint64_t registers_pc(const Registers *registers) {
    return registers->value[arch_info(registers->arch)->pc];
}

static inline uint64_t registers_sp(const Registers *registers) {
    return registers->value[arch_info(registers->arch)->sp];
}
