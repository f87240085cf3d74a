#include "source/sysprof/names.h"

#include "base/text.h"
#include "format/gzip.h"
#include "format/mark.h"
#include "symbols/demangle.h"
#include "symbols/kallsyms.h"

constexpr size_t FILE_LIMIT = 512 * MIB;

enum { SPREAD_BITS = 4 };

typedef struct {
    __uint128_t start; // with the pid above it
    uint64_t end;
    const char *name;
} Symbol;

// Takes a profile's stacks apart and builds them again, since one address that no file backs can
// have another name in each process.
typedef struct {
    const SysprofNames *names;
    Profile *profile;
    VECTOR(Symbol) symbols;
    Kallsyms kallsyms;
    Arena texts;
    StackNode *old_stacks;
    Map biases; // by process and module: the mapping's number
    Map frames; // by process and old frame
    Map stacks; // by process and old stack: the new one, its StackEnd above that, and a set bit
    uint8_t *is_settled; // by old frame
    U32Vector climb;
} Namer;

void sysprof_names_deinit(SysprofNames *names) {
    VECTOR_FREE(&names->symbols.contents);
    VECTOR_FREE(&names->kallsyms.contents);
    strings_deinit(&names->jit_names);
    map_deinit(&names->jit_name_of_address);
}

void sysprof_names_add_chunk(SysprofNames *names, Cursor *body) {
    bool is_last = cursor_u16(body) != 0;
    size_t size = cursor_u16(body);
    Cursor field = cursor_split(body, SYSPROF_PATH_SIZE);
    const char *path = cursor_string(&field);
    Bytes data = cursor_bytes(body, size);
    EmbeddedFile *file = text_starts_with(path, SYSPROF_SYMBOLS_PATH) ? &names->symbols
                         : text_starts_with(path, "/proc/kallsyms")   ? &names->kallsyms
                                                                      : nullptr;
    if (!file || file->is_whole || file->contents.count > FILE_LIMIT)
        return;
    buffer_append(&file->contents, data.data, data.size);
    file->is_whole = is_last;
}

static bool is_token(uint64_t address, unsigned bits) {
    return address >> bits == SYSPROF_JITMAP_MARK >> bits;
}

uint64_t sysprof_names_spread(uint64_t address) {
    return is_token(address, 32)
               ? SYSPROF_JITMAP_MARK | (uint64_t)(uint32_t)address << SPREAD_BITS | 1
               : address;
}

void sysprof_names_add_jitmap(SysprofNames *names, Cursor *body) {
    for (uint32_t count = cursor_u32(body); count && !body->failed; count--) {
        uint64_t address = cursor_u64(body);
        uint32_t name = strings_intern(&names->jit_names, cursor_string(body));
        if (name && is_token(address, 32))
            *map_at(&names->jit_name_of_address, (uint32_t)address) = name;
    }
}

static void unpack(EmbeddedFile *file, Profile *profile) {
    if (!gzip_recognize(buffer_bytes(&file->contents)))
        return;
    Buffer plain = {};
    SCOPED(error_free_scoped)
    Error *error = error_context(gzip_decompress(buffer_bytes(&file->contents), FILE_LIMIT, &plain),
                                 "some of the capture's names are lost");
    if (error)
        profile_add_note(profile, error_message(error), 1);
    VECTOR_FREE(&file->contents);
    file->contents = plain;
}

static int compare_symbols(const void *a, const void *b) {
    return COMPARE(((const Symbol *)a)->start, ((const Symbol *)b)->start);
}

static __uint128_t key_of(uint32_t pid, uint64_t address) {
    return (__uint128_t)pid << 64 | address;
}

static void read_symbols(Namer *namer, Buffer *file, bool swapped) {
    const char *text = buffer_as_string(file);
    Cursor cursor = cursor_over(buffer_bytes(file));
    cursor.swapped = swapped;
    for (;;) {
        SysprofSymbol row = {.start = cursor_u64(&cursor)};
        row.end = cursor_u64(&cursor);
        row.pid = cursor_u32(&cursor);
        row.name = cursor_u32(&cursor);
        cursor_skip(&cursor, sizeof row.tag + sizeof row.padding);
        if (cursor.failed || (!row.start && !row.end && !row.name))
            break;
        // For an address that it cannot name, Sysprof gives the file.
        if (row.name && row.name < file->count && text[row.name] &&
            strncasecmp(text + row.name, "In file ", strlen("In file ")) != 0)
            VECTOR_PUSH(&namer->symbols,
                        (Symbol){key_of(row.pid, row.start), row.end, text + row.name});
    }
    VECTOR_SORT(&namer->symbols, compare_symbols);
}

static const char *find_symbol(const Namer *namer, uint32_t pid, uint64_t address) {
    size_t before =
        COUNT_AT_MOST(namer->symbols.items, namer->symbols.count, start, key_of(pid, address));
    const Symbol *symbol = before ? &namer->symbols.items[before - 1] : nullptr;
    return symbol && symbol->start >> 64 == pid && address <= symbol->end ? symbol->name : nullptr;
}

static const char *find_name(Namer *namer, uint32_t process, const Frame *frame) {
    const Profile *profile = namer->profile;
    uint64_t mapping = map_get(&namer->biases, pair_key(process, frame->module));
    uint64_t address = frame->address + (mapping ? profile->mappings.items[mapping - 1].bias : 0);
    if (is_token(address, 32 + SPREAD_BITS)) {
        uint32_t name =
            map_get(&namer->names->jit_name_of_address, (uint32_t)(address >> SPREAD_BITS));
        return name ? strings_text(&namer->names->jit_names, name) : nullptr;
    }
    // Sysprof 3 lists just the addresses that it saw, and a caller's is one more than ours.
    uint32_t pid = profile->processes.items[process].pid;
    const char *name = find_symbol(namer, pid, address);
    name = name ? name : find_symbol(namer, pid, address + 1);
    KernelSymbol symbol;
    if (!name && profile->modules.items[frame->module].kind == MODULE_KERNEL &&
        kallsyms_find(&namer->kallsyms, address, &symbol))
        name = symbol.name;
    // Only plain symbols have a compiler's suffix to drop.
    return name && !strpbrk(name, " (<[") ? demangle(&namer->texts, name) : name;
}

static uint32_t name_frame(Namer *namer, uint32_t process, uint32_t id) {
    Profile *profile = namer->profile;
    Names *names = &profile->names;
    Frame frame = profile->frames.items[id];
    const char *name = find_name(namer, process, &frame);
    bool is_file = profile->modules.items[frame.module].kind == MODULE_FILE;
    if (!name && (is_file || !namer->is_settled[id])) {
        namer->is_settled[id] |= !is_file;
        return id;
    }
    Call call = {name ? names_intern_function(names, (Function){strings_intern(&names->text, name),
                                                                .module = frame.module})
                      : names_intern_nameless(names, frame.module, "", frame.address)};
    // Where the names agree, ours has the inlined calls and the lines too.
    if (profile_real_function(profile, id)->name == names->functions.items[call.function].name) {
        namer->is_settled[id] = true;
        return id;
    }
    if (namer->is_settled[id]) {
        frame.variant = VARIANT_FIRST_FREE + call.function;
        id = profile_intern_frame(profile, frame);
    } else {
        namer->is_settled[id] = true;
    }
    names_set_frame(names, id, &call, 1);
    names_set_origin(names, frame.module, "names from the capture");
    return id;
}

static void rebuild_stack(Namer *namer, Sample *sample) {
    Profile *profile = namer->profile;
    uint32_t process = profile->threads.items[sample->thread].process;
    uint64_t known = 0;
    for (uint32_t old = sample->stack;
         old && !(known = map_get(&namer->stacks, pair_key(process, old)));
         old = namer->old_stacks[old].caller)
        VECTOR_PUSH(&namer->climb, old);
    uint32_t stack = (uint32_t)known;
    StackEnd mark = (uint8_t)(known >> 32);
    while (namer->climb.count) {
        uint32_t old = namer->climb.items[--namer->climb.count];
        StackNode node = namer->old_stacks[old];
        uint64_t *frame = map_at(&namer->frames, pair_key(process, node.frame));
        *frame = *frame ? *frame : name_frame(namer, process, node.frame);
        if (!node.caller)
            mark = end_marked_by(
                names_text(&profile->names, profile_real_function(profile, *frame)->name));
        if (node.caller || mark == END_COMPLETE)
            stack = profile_intern_stack(profile, stack, *frame);
        *map_at(&namer->stacks, pair_key(process, old)) = pair_key(1U << 31 | mark, stack);
    }
    sample->stack = stack;
    // A mark settles the question that a ready chain leaves open.
    if (mark != END_COMPLETE) {
        sample->end = mark;
        sample->flags &= ~SAMPLE_READY_CHAIN;
    }
}

static void namer_deinit(Namer *namer) {
    VECTOR_FREE(&namer->symbols);
    kallsyms_deinit(&namer->kallsyms);
    arena_deinit(&namer->texts);
    free(namer->old_stacks);
    map_deinit(&namer->biases);
    map_deinit(&namer->frames);
    map_deinit(&namer->stacks);
    free(namer->is_settled);
    VECTOR_FREE(&namer->climb);
}

void sysprof_names_apply(SysprofNames *names, bool swapped, Profile *profile) {
    if (!names->symbols.contents.count && !names->kallsyms.contents.count &&
        !names->jit_name_of_address.count)
        return;
    SCOPED(namer_deinit) Namer namer = {names, profile};
    unpack(&names->symbols, profile);
    unpack(&names->kallsyms, profile);
    read_symbols(&namer, &names->symbols.contents, swapped);
    kallsyms_parse(&namer.kallsyms, &names->kallsyms.contents);
    for (size_t index = 0; index < profile->mappings.count; index++) {
        const Mapping *mapping = &profile->mappings.items[index];
        *map_at(&namer.biases, pair_key(mapping->process, mapping->module)) = index + 1;
    }
    namer.is_settled = NEW_ARRAY(uint8_t, profile->frames.count);
    namer.old_stacks = profile_take_stacks(profile);
    VECTOR_FOR_EACH(sample, &profile->samples)
        rebuild_stack(&namer, sample);
    profile_recount(profile);
}
