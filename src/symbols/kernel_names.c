#include "symbols/kernel_names.h"

#include <stdatomic.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/code_history.h"
#include "symbols/demangle.h"
#include "symbols/elf_names.h"
#include "symbols/elf_symbol.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_lookup.h"
#include "symbols/origin.h"

#define LIVE_LIST "/proc/kallsyms"
constexpr size_t MAX_LIST = 512 * MIB;
// Enough of the list to reach _text, without and with the per-CPU variables that may precede it.
constexpr size_t SHORT_HEAD = KIB;
constexpr size_t LONG_HEAD = 48 * KIB;
constexpr uint64_t REREAD_AFTER = 5 * SECOND;

typedef struct Announcement {
    struct Announcement *earlier;
    uint64_t start, size, time;
    char name[];
} Announcement;

typedef struct {
    NameSource source;
    Finder *finder;
    KernelIdentity kernel;
    Arena texts;
    bool loaded;

    _Atomic(Announcement *) announced;
    const Announcement *last_taken;
    CodeHistory generated;

    KernelLookup *lookup;
    Kallsyms list;
    uint64_t list_time;  // when the live list was read
    uint64_t list_shift; // from a sampled address to the list's
    uint64_t modules;    // a hash of those that were loaded then
    KernelPart trusted;  // the parts up to this one lie where they did while sampling

    NameSource *vmlinux;
    uint64_t vmlinux_shift, vmlinux_start, vmlinux_end;
    Buffer origin;
} KernelNames;

typedef struct {
    NameCallback *callback;
    void *context;
    const U64Vector *numbers; // of the queries that were passed on
    uint64_t shift;
} Relay;

BuildId kernel_build_id(void) {
    SCOPED_VECTOR Buffer notes = {};
    error_free(file_read_all("/sys/kernel/notes", MIB, &notes));
    return build_id_of(build_id_in_notes(buffer_bytes(&notes), 4));
}

static void read_list(KernelNames *names, const char *path, size_t limit) {
    SCOPED_VECTOR Buffer text = {};
    SCOPED_FD int fd = -1;
    error_free(root_open(nullptr, path, &fd));
    if (fd >= 0)
        error_free(fd_read_all(fd, limit, &text));
    kallsyms_parse(&names->list, &text);
}

static uint64_t hash_modules(void) {
    SCOPED_VECTOR Buffer text = {};
    error_free(file_read_all("/proc/modules", MIB, &text));
    // Counts of users change all the time, so only names and addresses matter.
    uint64_t hash = 0;
    char *rest = buffer_as_string(&text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " 0x") ?: "";
        hash += hash_bytes(line, strcspn(line, " ")) ^ hash_bytes(address, strlen(address));
    }
    return hash;
}

static void read_live_list(KernelNames *names) {
    names->modules = hash_modules();
    read_list(names, LIVE_LIST, MAX_LIST);
    names->list_time = clock_now();
}

bool kernel_is_at_fixed_address(uint64_t address) {
    uint64_t base = address & ~(uint64_t)(2 * MIB - 1);
    // On aarch64 it follows the modules, in the upper half of an address space of any width.
    uint64_t modules = base & UINT32_MAX;
    bool starts_a_half = __builtin_popcountll(modules - base) == 1;
    return base == 0xffffffff81000000 ||
           (starts_a_half &&
            (modules == 128 * MIB || modules == 256 * MIB || modules == 2048 * MIB));
}

// Lines the list up with the samples. Returns whether that is possible.
static bool anchor_list(KernelNames *names) {
    KernelIdentity *kernel = &names->kernel;
    uint64_t listed = kallsyms_address_of(&names->list, kernel->anchor);
    if (kernel->is_running)
        kernel->anchor_address = listed;
    names->list_shift = listed - kernel->anchor_address;
    bool same_boot = !names->list_shift && !kernel_is_at_fixed_address(listed);
    names->trusted = kernel->is_running ? KERNEL_BPF : same_boot ? KERNEL_MODULE : KERNEL_CORE;
    return listed && kernel->anchor_address;
}

static bool use_running_kernel(KernelNames *names, const char *running_release) {
    const KernelIdentity *kernel = &names->kernel;
    BuildId running = kernel_build_id();
    bool has_ids = kernel->build_id.size && running.size;
    if (!kernel->is_running && (has_ids ? !build_id_matches(&kernel->build_id, &running)
                                        : strcmp(kernel->release, running_release) != 0))
        return false;
    read_list(names, LIVE_LIST, SHORT_HEAD);
    if (!anchor_list(names))
        read_list(names, LIVE_LIST, LONG_HEAD);
    bool anchored = anchor_list(names);
    if (anchored)
        names->lookup = kernel_lookup_create();
    if (!names->lookup && names->list.functions.count) {
        read_live_list(names);
        anchored = anchor_list(names);
    }
    // One release can have several builds; only the same address then vouches for this one.
    return anchored && (has_ids || !names->list_shift);
}

static bool use_copy_from_perf(KernelNames *names) {
    SCOPED_FREE char *path = finder_perf_cache_path(&names->kernel.build_id, "kallsyms");
    if (!path || names->kernel.is_running)
        return false;
    read_list(names, path, MAX_LIST);
    if (!anchor_list(names))
        return false;
    origin_add(&names->origin, "symbols from %s", path);
    return true;
}

static Object *find_vmlinux(const KernelNames *names) {
    static const char *const places[] = {"/usr/lib/debug/boot/vmlinux-%s",
                                         "/usr/lib/debug/lib/modules/%s/vmlinux",
                                         "/lib/modules/%s/build/vmlinux", "/boot/vmlinux-%s"};
    Object *vmlinux = nullptr;
    for (size_t index = 0; index < COUNT_OF(places) && !vmlinux; index++) {
        SCOPED_FREE char *path = memory_printf(places[index], names->kernel.release);
        // The first try also searches by build id, which need not be repeated.
        if (index == 0 || access(path, R_OK) == 0)
            error_free(finder_find_binary(names->finder, path, &names->kernel.build_id, &vmlinux));
    }
    if (!vmlinux || object_section(vmlinux, ".symtab"))
        return vmlinux;
    Object *debug_file = finder_find_debug_file(names->finder, vmlinux, true);
    object_release(vmlinux);
    return debug_file;
}

static void use_vmlinux(KernelNames *names) {
    const KernelIdentity *kernel = &names->kernel;
    SCOPED(object_release_scoped)
    Object *vmlinux =
        kernel->build_id.size && kernel->anchor_address ? find_vmlinux(names) : nullptr;
    const Section *text = vmlinux ? object_section(vmlinux, ".text") : nullptr;
    if (!text)
        return;
    ElfSymbols symbols = elf_symbols_of(vmlinux, SHT_SYMTAB);
    for (size_t index = 0; index < symbols.count && !names->vmlinux; index++) {
        Elf64_Sym row = elf_symbol_at(&symbols, index);
        if (strcmp(elf_symbol_name(&symbols, &row), kernel->anchor) != 0)
            continue;
        names->vmlinux = elf_names_create(vmlinux, names->finder);
        names->vmlinux_shift = row.st_value - kernel->anchor_address;
        names->vmlinux_start = text->address;
        names->vmlinux_end = text->address + text->size;
        origin_add(&names->origin, "symbols and lines from %s", vmlinux->path);
    }
}

static void drop_list(KernelNames *names) {
    kernel_lookup_destroy(TAKE(names->lookup));
    kallsyms_deinit(&names->list);
    names->list_time = 0;
}

static void load(KernelNames *names) {
    if (names->loaded)
        return;
    names->loaded = true;
    KernelIdentity *kernel = &names->kernel;
    struct utsname system;
    uname(&system);
    if (kernel->is_running) {
        kernel->build_id = kernel_build_id();
        kernel->release = arena_copy_string(&names->texts, system.release);
    }
    if (use_running_kernel(names, system.release)) {
        origin_add(&names->origin, "symbols of the running kernel");
    } else {
        drop_list(names);
        if (!use_copy_from_perf(names))
            drop_list(names);
    }
    use_vmlinux(names);
    if (names->origin.count) {
        if (names->trusted == KERNEL_CORE)
            origin_add(&names->origin, "none for modules, which may have lain elsewhere");
    } else if (kernel->is_running || !kernel->anchor_address) {
        origin_add(&names->origin, "no names: the kernel hides its addresses; record as root, with "
                                   "kernel.kptr_restrict below 2");
    } else {
        origin_add(&names->origin, "no names: this kernel's symbols are hidden, or it is not the "
                                   "one recorded; give a folder with its vmlinux to --debug-dir");
    }
}

static void take_announcements(KernelNames *names) {
    const Announcement *latest = names->announced;
    for (const Announcement *each = latest; each != names->last_taken; each = each->earlier)
        code_history_add(&names->generated, (GeneratedCode){each->name, each->start, each->time},
                         each->size);
    names->last_taken = latest;
}

static bool find_listed(KernelNames *names, uint64_t address, KernelSymbol *symbol) {
    if (names->lookup)
        return kernel_lookup_find(names->lookup, address, symbol);
    if (kallsyms_find(&names->list, address, symbol))
        return true;
    // A BPF program or a trampoline may have been loaded since.
    if (!names->kernel.is_running || !names->list_time ||
        clock_now() - names->list_time < REREAD_AFTER)
        return false;
    read_live_list(names);
    return kallsyms_find(&names->list, address, symbol);
}

static NamedCall name_address(KernelNames *names, NameQuery query, Arena *texts) {
    bool contested;
    const GeneratedCode *code = code_history_find(&names->generated, query, &contested);
    KernelSymbol symbol;
    // Before Linux 5.18, a module often takes the very pages of a BPF program that has gone.
    if (code && !(names->kernel.is_running && find_listed(names, query.address, &symbol) &&
                  symbol.part == KERNEL_MODULE))
        return (NamedCall){code->name, .start = code->start};
    if (!find_listed(names, query.address + names->list_shift, &symbol) ||
        symbol.part > names->trusted)
        return (NamedCall){NAMELESS_KERNEL};
    const char *name = demangle(texts, symbol.name);
    return (NamedCall){name, name == symbol.name ? nullptr : symbol.name,
                       .start = symbol.start - names->list_shift};
}

static void relay_answer(void *context, size_t query, const NamedCall *chain, size_t depth) {
    const Relay *relay = context;
    SCOPED_FREE NamedCall *shifted = NEW_ARRAY(NamedCall, depth);
    memcpy(shifted, chain, depth * sizeof *chain);
    NamedCall *function = &shifted[depth - 1];
    function->start -= relay->shift;
    if (!function->name)
        *function = (NamedCall){NAMELESS_KERNEL};
    relay->callback(relay->context, relay->numbers->items[query], shifted, depth);
}

static void resolve(NameSource *source, const NameQuery *queries, size_t count,
                    NameCallback *callback, void *context) {
    KernelNames *names = CONTAINER_OF(source, KernelNames, source);
    load(names);
    take_announcements(names);
    // A new module may lie where the list still has other code.
    if (names->kernel.is_running && names->list_time && names->modules != hash_modules())
        read_live_list(names);
    SCOPED(arena_deinit) Arena texts = {};
    SCOPED_VECTOR VECTOR(NameQuery) for_vmlinux = {};
    SCOPED_VECTOR U64Vector numbers = {};
    for (size_t index = 0; index < count; index++) {
        uint64_t linked = queries[index].address + names->vmlinux_shift;
        if (linked >= names->vmlinux_start && linked < names->vmlinux_end) {
            VECTOR_PUSH(&for_vmlinux, (NameQuery){linked});
            VECTOR_PUSH(&numbers, index);
        } else {
            NamedCall call = name_address(names, queries[index], &texts);
            callback(context, index, &call, 1);
        }
    }
    if (for_vmlinux.count)
        names->vmlinux->ops->resolve(names->vmlinux, for_vmlinux.items, for_vmlinux.count,
                                     relay_answer,
                                     &(Relay){callback, context, &numbers, names->vmlinux_shift});
}

static const char *origin(NameSource *source) {
    KernelNames *names = CONTAINER_OF(source, KernelNames, source);
    load(names);
    return buffer_as_string(&names->origin);
}

static void destroy(NameSource *source) {
    KernelNames *names = CONTAINER_OF(source, KernelNames, source);
    for (Announcement *each = names->announced, *earlier; each; each = earlier) {
        earlier = each->earlier;
        free(each);
    }
    code_history_deinit(&names->generated);
    drop_list(names);
    name_source_release(names->vmlinux);
    finder_release(names->finder);
    arena_deinit(&names->texts);
    VECTOR_FREE(&names->origin);
    free(names);
}

NameSource *kernel_names_create(const KernelIdentity *kernel, Finder *finder) {
    static const NameSourceOps ops = {resolve, origin, destroy};
    KernelNames *names = NEW(KernelNames);
    *names = (KernelNames){{&ops, 1}, finder_retain(finder), *kernel};
    names->kernel.release = arena_copy_string(&names->texts, kernel->release ?: "");
    names->kernel.anchor = arena_copy_string(&names->texts, kernel->anchor ?: "_stext");
    return &names->source;
}

void kernel_names_add(NameSource *source, uint64_t start, uint64_t size, uint64_t time,
                      const char *name) {
    KernelNames *names = CONTAINER_OF(source, KernelNames, source);
    size_t name_size = strlen(name) + 1;
    Announcement *added = memory_allocate(1, sizeof *added + name_size);
    *added = (Announcement){names->announced, start, size, time};
    memcpy(added->name, name, name_size);
    while (!atomic_compare_exchange_weak(&names->announced, &added->earlier, added))
        continue;
}
