// An independent check of the unwinder. It single-steps a program, keeps a shadow stack from the
// calls and returns that it sees, and compares our stack with that at every instruction.
//
//   step_and_unwind [--from-trap] [--without-cfi] PROGRAM [ARGUMENT...]
//
// --from-trap runs at full speed up to a SIGTRAP. --without-cfi hides all unwind data from there
// on. It prints each place where the stacks differ, and then the counts.
#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/map.h"
#include "object/unwind_data.h"
#include "process/procfs.h"
#include "unwind/instruction.h"
#include "unwind/tables.h"

enum { FRAME_LIMIT = 256, REGION_LIMIT = 64, STACK_LIMIT = 1 << 18, RED_ZONE = 128 };
enum { COROUTINE_COPY = 1 << 14 };

typedef struct {
    CodeRegion region;
    UnwindTables tables;
    char *path;
} Loaded;

typedef struct {
    uint64_t pc, sp;
} Return;

typedef struct {
    Return calls[FRAME_LIMIT];
    size_t depth;
} Shadow;

typedef struct {
    pid_t pid;
    bool hides_cfi;
    Loaded loaded[REGION_LIMIT];
    size_t loaded_count;
    uint64_t stack_end;
    UnwindCache *cache;
    UnwindFrame frames[FRAME_LIMIT];
    Shadow shadows[2]; // of the process's own stack, and of a coroutine's
    Shadow *shadow;
    Map reported;
    uint64_t steps, cut, wrong;
} Stepper;

static void check(Error *error) {
    if (error) {
        fprintf(stderr, "%s\n", error_message(error));
        exit(2);
    }
}

static Loaded *loaded_at(Stepper *stepper, uint64_t address) {
    for (Loaded *loaded = stepper->loaded; loaded < stepper->loaded + stepper->loaded_count;
         loaded++) {
        if (address >= loaded->region.start && address < loaded->region.end)
            return loaded;
    }
    return nullptr;
}

static const CodeRegion *find_region(void *context, uint64_t address) {
    Loaded *loaded = loaded_at(context, address);
    return loaded ? &loaded->region : nullptr;
}

static void load(Stepper *stepper, const ProcMapping *mapping) {
    SCOPED(object_release_scoped) Object *object = nullptr;
    if (mapping->path[0] == '/') {
        check(object_open(nullptr, mapping->path, &object));
    } else {
        size_t size = mapping->end - mapping->start;
        SCOPED_FREE uint8_t *image = NEW_ARRAY(uint8_t, size);
        if (!process_read_memory(stepper->pid, mapping->start, image, size))
            return;
        check(object_from_bytes((Bytes){image, size}, mapping->path, &object));
    }
    Loaded *loaded = &stepper->loaded[stepper->loaded_count++];
    *loaded = (Loaded){
        {mapping->start, mapping->end, .tables = &loaded->tables},
        *unwind_data_tables(unwind_data_create(object, nullptr, (uint32_t)stepper->loaded_count)),
        memory_copy_string(mapping->path)};
    VECTOR_FOR_EACH(segment, &object->segments) {
        if (segment->type == PT_LOAD && (segment->flags & PF_X))
            loaded->region.bias =
                mapping->start - mapping->offset - (segment->address - segment->offset);
    }
}

static void read_maps(Stepper *stepper) {
    SCOPED(proc_maps_deinit) ProcMaps maps = {};
    check(procfs_read_maps(stepper->pid, &maps));
    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        if (strcmp(mapping->path, "[stack]") == 0)
            stepper->stack_end = mapping->end;
        else if (mapping->executable && !loaded_at(stepper, mapping->start))
            load(stepper, mapping);
    }
}

static Registers read_registers(pid_t pid) {
    // The places of DWARF's registers in the kernel's sets.
    static const uint8_t x86_64[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    static const uint8_t i386[] = {6, 1, 2, 0, 15, 5, 3, 4, 12};
    union {
        uint64_t wide[34];
        uint32_t narrow[17];
    } set;
    struct iovec vector = {&set, sizeof set};
    ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &vector);
    Registers registers = {.arch = vector.iov_len == sizeof set.narrow ? ARCH_I386 : ARCH_HOST};
    for (unsigned number = 0; number <= arch_info(registers.arch)->pc; number++)
        registers_set(&registers, number,
                      registers.arch == ARCH_I386     ? set.narrow[i386[number]]
                      : registers.arch == ARCH_X86_64 ? set.wide[x86_64[number]]
                                                      : set.wide[number]);
    return registers;
}

static bool is_on_own_stack(const Stepper *stepper, uint64_t sp) {
    return stepper->stack_end - sp <= STACK_LIMIT;
}

static UnwindResult unwind(Stepper *stepper, const Registers *registers) {
    static uint8_t bytes[STACK_LIMIT];
    // Sources differ in whether they copy the red zone, so take turns.
    uint64_t start = registers_sp(registers) - (stepper->steps % 2 ? RED_ZONE : 0);
    size_t size = is_on_own_stack(stepper, start) ? stepper->stack_end - start : COROUTINE_COPY;
    if (!process_read_memory(stepper->pid, start, bytes, size))
        size = 0;
    UnwindResult result = {stepper->frames, FRAME_LIMIT};
    unwind_stack(stepper->cache,
                 &(UnwindTarget){find_region, .context = stepper, .layout = stepper->loaded_count},
                 registers,
                 &(StackCopy){start, {bytes, size}, .reaches_top = is_on_own_stack(stepper, start)},
                 &result);
    return result;
}

static void print_place(Stepper *stepper, uint64_t address) {
    const Loaded *loaded = loaded_at(stepper, address);
    printf(" %s+%#" PRIx64, loaded ? path_base_name(loaded->path) : "",
           address - (loaded ? loaded->region.bias : 0));
}

static void compare(Stepper *stepper, const Registers *registers) {
    UnwindResult result = unwind(stepper, registers);
    size_t agreed = 1;
    while (agreed < result.count && agreed <= stepper->shadow->depth &&
           frame_pc(&result.frames[agreed]) ==
               stepper->shadow->calls[stepper->shadow->depth - agreed].pc)
        agreed++;
    // On aarch64, the code that a coroutine returns to makes a jump, and is still in the link
    // register.
    if (agreed == 1 && result.count == 2 && !stepper->shadow->depth &&
        frame_pc(&result.frames[1]) == stepper->shadows[1].calls[0].pc)
        agreed++;
    bool is_wrong =
        agreed < result.count || (result.end == END_COMPLETE && agreed <= stepper->shadow->depth);
    stepper->steps++;
    if (!is_wrong && result.end == END_COMPLETE)
        return;
    ++*(is_wrong ? &stepper->wrong : &stepper->cut);
    if (++*map_at(&stepper->reported, frame_pc(&result.frames[agreed - 1])) == 1) {
        printf("%s after frame %zu at", is_wrong ? "wrong" : "cut", agreed - 1);
        print_place(stepper, frame_pc(&result.frames[agreed - 1]));
        printf(", stopped at");
        print_place(stepper, frame_pc(result.frames));
        printf("\n");
    }
}

static uint64_t read_word(const Stepper *stepper, Arch arch, uint64_t address) {
    uint64_t word = 0;
    process_read_memory(stepper->pid, address, &word, arch_info(arch)->word_size);
    return word;
}

// Where the function that was just entered will return to.
static Return return_of(const Stepper *stepper, const Registers *now) {
    uint64_t sp = registers_sp(now);
    if (now->arch == ARCH_AARCH64)
        return (Return){now->value[AARCH64_LR], sp};
    return (Return){read_word(stepper, now->arch, sp), sp + arch_info(now->arch)->word_size};
}

static void note_call(Stepper *stepper, Return back) {
    stepper->shadow->calls[stepper->shadow->depth++] = back;
}

// A throw, a longjmp or a switch of context ends the calls made below the new sp, and one at it.
static void follow_far_jump(Stepper *stepper, const Registers *now) {
    uint64_t sp = registers_sp(now);
    Shadow *shadow = &stepper->shadows[!is_on_own_stack(stepper, sp)];
    bool has_switched = shadow != stepper->shadow;
    stepper->shadow = shadow;
    // A coroutine is resumed where it made its last call, and anywhere else it starts afresh.
    if (has_switched && shadow != stepper->shadows &&
        (!shadow->depth || shadow->calls[shadow->depth - 1].sp != sp)) {
        shadow->depth = 0;
        note_call(stepper, return_of(stepper, now));
        return;
    }
    size_t depth = shadow->depth;
    while (shadow->depth && shadow->calls[shadow->depth - 1].sp < sp)
        shadow->depth--;
    if (shadow->depth && (has_switched || shadow->depth < depth) &&
        shadow->calls[shadow->depth - 1].sp == sp)
        shadow->depth--;
}

// A call is a jump that leaves the address of the instruction after it.
static void follow(Stepper *stepper, const Registers *before, const Registers *now) {
    uint64_t from = registers_pc(before);
    uint64_t to = registers_pc(now);
    Return back = return_of(stepper, now);
    bool is_new = now->arch == ARCH_AARCH64
                      ? (read_word(stepper, now->arch, from) & 0xfc000000) == 0x94000000 ||
                            (read_word(stepper, now->arch, from) & 0xfffffc1f) == 0xd63f0000
                      : back.sp == registers_sp(before);
    if (is_new && back.pc - from - 2 < 8 && (back.pc != to || now->arch != ARCH_I386)) {
        note_call(stepper, back);
    } else if (stepper->shadow->depth &&
               stepper->shadow->calls[stepper->shadow->depth - 1].pc == to &&
               stepper->shadow->calls[stepper->shadow->depth - 1].sp <= registers_sp(now)) {
        stepper->shadow->depth--;
    } else if (to - from > LONGEST_INSTRUCTION) {
        follow_far_jump(stepper, now);
    }
}

static void start_from_trap(Stepper *stepper) {
    ptrace(PTRACE_CONT, stepper->pid, 0, 0);
    waitpid(stepper->pid, nullptr, 0);
    read_maps(stepper);
    Registers registers = read_registers(stepper->pid);
    UnwindResult result = unwind(stepper, &registers);
    for (size_t number = result.count - 1; number > 0; number--)
        note_call(stepper, (Return){frame_pc(&result.frames[number]), result.frames[number].sp});
    for (size_t index = 0; stepper->hides_cfi && index < stepper->loaded_count; index++) {
        UnwindTables *tables = &stepper->loaded[index].tables;
        tables->id += REGION_LIMIT;
        tables->eh_frame = (FrameSection){};
        tables->further_section = nullptr;
        tables->directory = nullptr;
    }
}

static void step_to_exit(Stepper *stepper) {
    Registers now = read_registers(stepper->pid);
    for (int status, signal = 0; stepper->shadow->depth < FRAME_LIMIT - 2;) {
        if (!loaded_at(stepper, registers_pc(&now)))
            read_maps(stepper);
        compare(stepper, &now);
        Registers before = now;
        ptrace(PTRACE_SINGLESTEP, stepper->pid, 0, signal);
        if (waitpid(stepper->pid, &status, 0) < 0 || !WIFSTOPPED(status))
            return;
        now = read_registers(stepper->pid);
        if (signal) { // its handler was entered
            note_call(stepper, (Return){registers_pc(&before), registers_sp(&before)});
            note_call(stepper, return_of(stepper, &now));
        } else {
            follow(stepper, &before, &now);
        }
        signal = WSTOPSIG(status) == SIGUSR1 || WSTOPSIG(status) == SIGUSR2 ? WSTOPSIG(status) : 0;
    }
}

int main(int count, char **arguments) {
    static Stepper stepper;
    bool from_trap = false;
    for (arguments++; count-- > 2 && arguments[0][0] == '-'; arguments++) {
        from_trap |= strcmp(*arguments, "--from-trap") == 0;
        stepper.hides_cfi |= strcmp(*arguments, "--without-cfi") == 0;
    }
    stepper.shadow = stepper.shadows;
    stepper.cache = memory_allocate(1, unwind_cache_size());
    stepper.pid = fork();
    if (stepper.pid == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execvp(arguments[0], arguments);
        _exit(127);
    }
    waitpid(stepper.pid, nullptr, 0);
    ptrace(PTRACE_SETOPTIONS, stepper.pid, 0, PTRACE_O_EXITKILL);
    if (from_trap)
        start_from_trap(&stepper);
    step_to_exit(&stepper);
    printf("steps %" PRIu64 " cut %" PRIu64 " wrong %" PRIu64 "\n", stepper.steps, stepper.cut,
           stepper.wrong);
    return 0;
}
