#include "unwind/arch.h"

#include <elf.h>
#include <string.h>

static const ArchInfo arches[ARCH_COUNT] = {
    [ARCH_UNKNOWN] = {"unknown", EM_NONE, 8, 0, 0, 0, 0},
    [ARCH_X86_64] = {"x86_64", EM_X86_64, 8, X86_64_RIP, X86_64_RSP, X86_64_RBP, 128},
    [ARCH_I386] = {"i686", EM_386, 4, I386_EIP, I386_ESP, I386_EBP, 0},
    [ARCH_AARCH64] = {"aarch64", EM_AARCH64, 8, AARCH64_PC, AARCH64_SP, AARCH64_FP, 0},
};

const ArchInfo *arch_info(Arch arch) {
    return &arches[arch];
}

Arch arch_of_elf_machine(unsigned machine) {
    for (Arch arch = 0; arch < ARCH_COUNT; arch++) {
        if (arches[arch].elf_machine == machine)
            return arch;
    }
    return ARCH_UNKNOWN;
}

Arch arch_of_name(const char *name) {
    for (Arch arch = 0; arch < ARCH_COUNT; arch++) {
        if (strcmp(arches[arch].name, name) == 0)
            return arch;
    }
    return ARCH_UNKNOWN;
}
