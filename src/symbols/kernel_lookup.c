#include "symbols/kernel_lookup.h"

#include <bpf/bpf.h>

#include "base/file.h"
#include "base/text.h"

enum { TEXT_SIZE = 640 };

struct KernelLookup {
    int program, answer;
    char text[TEXT_SIZE];
};

static int create_text_map(uint32_t flags) {
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = flags);
    return bpf_map_create(BPF_MAP_TYPE_ARRAY, "spoor_name", sizeof(uint32_t), TEXT_SIZE, 1,
                          &options);
}

// bpf_snprintf(answer, TEXT_SIZE, format, &first_argument, 8)
static int load_program(int answer, int format) {
    const struct bpf_insn code[] = {
        {BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_1, 0, 0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_0, -8, 0},
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, answer},
        {},
        {BPF_ALU64 | BPF_MOV, BPF_REG_2, 0, 0, TEXT_SIZE},
        {BPF_LD | BPF_IMM | BPF_DW, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, 0, format},
        {},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_4, BPF_REG_10, 0, 0},
        {BPF_ALU64 | BPF_ADD, BPF_REG_4, 0, 0, -8},
        {BPF_ALU64 | BPF_MOV, BPF_REG_5, 0, 0, 8},
        {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_snprintf},
        {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
    };
    return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "spoor_name", "Dual MIT/GPL", code,
                         COUNT_OF(code), nullptr);
}

KernelLookup *kernel_lookup_create(void) {
    SCOPED_FD int answer = create_text_map(0);
    SCOPED_FD int format = answer < 0 ? -1 : create_text_map(BPF_F_RDONLY_PROG);
    if (format < 0 || bpf_map_update_elem(format, &(uint32_t){0}, (char[TEXT_SIZE]){"%pS"}, 0) ||
        bpf_map_freeze(format))
        return nullptr;
    SCOPED_FD int program = load_program(answer, format);
    if (program < 0)
        return nullptr;
    KernelLookup *lookup = NEW(KernelLookup);
    lookup->program = fd_take(&program);
    lookup->answer = fd_take(&answer);
    return lookup;
}

void kernel_lookup_destroy(KernelLookup *lookup) {
    if (!lookup)
        return;
    fd_close(&lookup->program);
    fd_close(&lookup->answer);
    free(lookup);
}

bool kernel_lookup_find(KernelLookup *lookup, uint64_t address, KernelSymbol *symbol) {
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof address);
    if (bpf_prog_test_run_opts(lookup->program, &run) || (int32_t)run.retval <= 0 ||
        bpf_map_lookup_elem(lookup->answer, &(uint32_t){0}, lookup->text))
        return false;
    // "NAME+0xOFFSET/0xSIZE [MODULE]", or only the address.
    char *plus = strchr(lookup->text, '+');
    if (!plus)
        return false;
    *plus = 0;
    const char *space = strchr(plus + 1, ' ');
    KernelPart part = kernel_part_of(space ? space + 1 : "");
    if (text_starts_with(lookup->text, "bpf_prog_") &&
        strspn(lookup->text + 9, "0123456789abcdef") >= 16)
        part = KERNEL_BPF;
    *symbol = (KernelSymbol){lookup->text, address - strtoull(plus + 1, nullptr, 16), part};
    return true;
}
