#include "symbols/jit_names.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/jit_code.h"
#include "symbols/origin.h"

constexpr size_t CHUNK = MIB;
constexpr size_t MAX_ENTRY = 256 * MIB;
constexpr size_t WRITERS_BUFFER = 4 * KIB;
constexpr uint64_t COARSEST_FILE_TIME = 2 * SECOND;

typedef struct {
    char *path;
    int fd;
    off_t used;
    uint64_t tail_hash; // of the last bytes that were used
    JitReader *read;
    JitCode code;
    JitCode unended;      // a map's last line, while that has no newline
    uint64_t start_clock; // of the process, or 0
    Error *problem;       // at the last reading
} JitFile;

typedef struct {
    NameSource source;
    Root *root;
    const char *advice;
    JitFile *map;
    _Atomic(JitFile *) dump;
    size_t nameless, contested;
    Buffer origin;
} JitNames;

static const char *advice_for(const char *program) {
    static const struct {
        const char *prefix, *advice;
    } runtimes[] = {
        {"node", "run node with --perf-basic-prof, or with --perf-prof for lines too"},
        {"deno", "run deno with --v8-flags=--perf-basic-prof"},
        {"chrom", "run it with --no-sandbox --js-flags=--perf-basic-prof"},
        {"java", "run java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions "
                 "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap`"},
        {"python", "run python with -X perf"},
        {"dotnet", "set DOTNET_PerfMapEnabled=1"},
        {"beam", "run erl with +JPperf true"},
        {"ruby", "run ruby with --yjit-perf"},
        {"julia", "set ENABLE_JITPROFILING=1"},
        {"postgres", "set jit_profiling_support=on"},
        {"wasmtime", "run wasmtime with --profile=perfmap"},
    };
    for (size_t index = 0; program && index < COUNT_OF(runtimes); index++) {
        if (text_starts_with(path_base_name(program), runtimes[index].prefix))
            return runtimes[index].advice;
    }
    return "have the runtime write a perf map or a jitdump";
}

static JitFile *file_create(const char *path, JitReader *read) {
    JitFile *file = NEW(JitFile);
    *file = (JitFile){memory_copy_string(path), -1, .read = read};
    return file;
}

static void file_destroy(JitFile *file) {
    if (!file)
        return;
    fd_close(&file->fd);
    jit_code_deinit(&file->code);
    jit_code_deinit(&file->unended);
    error_free(file->problem);
    free(file->path);
    free(file);
}

// Anyone can plant a file in /tmp. Without a process there is no owner to hold it against, and as
// in perf it must then be ours or root's.
static Error *file_open(JitFile *file, const Root *root) {
    SCOPED_FD int fd = -1;
    TRY(root_open(root, file->path, &fd));
    struct stat status;
    if (fstat(fd, &status) != 0 || (status.st_uid != root_user(root) && status.st_uid != 0))
        return error_new("%s is ignored, as it belongs to another user", file->path);
    if (time_of(status.st_mtim) + COARSEST_FILE_TIME < file->start_clock)
        return error_new("%s is ignored, as it is older than the process", file->path);
    file->fd = fd_take(&fd);
    return nullptr;
}

static uint64_t hash_tail(const JitFile *file) {
    uint8_t tail[256];
    off_t size = MIN(file->used, (off_t)sizeof tail);
    ssize_t got = pread(file->fd, tail, (size_t)size, file->used - size);
    return hash_bytes(tail, (size_t)MAX(got, 0));
}

// A map that ends where a buffer does was most likely cut in the middle of a name.
static void read_unended(JitFile *file, Buffer *chunk, size_t start, size_t end) {
    jit_code_deinit(&file->unended);
    file->unended = (JitCode){};
    if (file->read != jit_code_read_map || ((size_t)file->used + end - start) % WRITERS_BUFFER == 0)
        return;
    chunk->items[end] = '\n';
    jit_code_read_map(&file->unended, (Bytes){chunk->items + start, end + 1 - start});
}

// Reads what has been added, or all if the file was written anew, as Java's map is. It is not
// mapped, as its writer may cut it short at any time.
static Error *file_catch_up(JitFile *file, const Root *root) {
    if (file->fd < 0)
        TRY(file_open(file, root));
    if (file->used && hash_tail(file) != file->tail_hash) {
        jit_code_deinit(&file->code);
        file->code = (JitCode){};
        file->used = 0;
    }
    SCOPED_VECTOR Buffer chunk = {};
    for (size_t size = CHUNK; size <= MAX_ENTRY;) {
        VECTOR_RESERVE(&chunk, size);
        ssize_t got = pread(file->fd, chunk.items, size, file->used);
        if (got < 0)
            return error_system(errno, "cannot read %s", file->path);
        size_t used = file->read(&file->code, (Bytes){chunk.items, (size_t)got});
        file->used += (off_t)used;
        file->tail_hash = hash_tail(file);
        if (file->code.damaged)
            break;
        if ((size_t)got < size) {
            read_unended(file, &chunk, used, (size_t)got);
            return nullptr;
        }
        size *= used ? 1 : 4;
    }
    return error_new("%s is damaged after %lld bytes", file->path, (long long)file->used);
}

static void refresh(const JitNames *names, JitFile *file) {
    if (!file)
        return;
    error_free(TAKE(file->problem));
    file->problem = file_catch_up(file, names->root);
    if (file->problem && error_code(file->problem) == ENOENT)
        error_free(TAKE(file->problem));
}

static void resolve(NameSource *source, const NameQuery *queries, size_t count,
                    NameCallback *callback, void *context) {
    JitNames *names = CONTAINER_OF(source, JitNames, source);
    JitFile *dump = names->dump;
    refresh(names, dump);
    refresh(names, names->map);
    for (size_t index = 0; index < count; index++) {
        NamedCall call = {.start = queries[index].address};
        bool contested = false;
        if (!(dump && jit_code_find(&dump->code, queries[index], &call, &contested)) &&
            !jit_code_find(&names->map->unended, queries[index], &call, &contested))
            jit_code_find(&names->map->code, queries[index], &call, &contested);
        names->nameless += !call.name;
        names->contested += contested;
        callback(context, index, &call, 1);
    }
    // A recording may see more processes than we may have descriptors.
    fd_close(&names->map->fd);
}

static uint64_t next_turn(NameSource *source, NameQuery query) {
    JitFile *dump = CONTAINER_OF(source, JitNames, source)->dump;
    return dump && !dump->code.untimed ? code_history_next_turn(&dump->code.history, query) : 0;
}

static const char *origin(NameSource *source) {
    JitNames *names = CONTAINER_OF(source, JitNames, source);
    Buffer *text = &names->origin;
    text->count = 0;
    const JitFile *dump = names->dump;
    if (dump && dump->used)
        origin_add(text, "jitdump %s", dump->path);
    if (names->map->used || names->map->unended.history.pieces.count)
        origin_add(text, "perf map %s", names->map->path);
    if (!text->count)
        origin_add(text, "no names for generated code: %s", names->advice);
    else if (names->nameless)
        origin_add(text, "%zu addresses are not listed", names->nameless);
    if (names->contested)
        origin_add(text, "entries overlap at %zu addresses, where the last one is used",
                   names->contested);
    if (dump && dump->problem)
        origin_add(text, "%s", error_message(dump->problem));
    if (names->map->problem)
        origin_add(text, "%s", error_message(names->map->problem));
    return buffer_as_string(text);
}

static void destroy(NameSource *source) {
    JitNames *names = CONTAINER_OF(source, JitNames, source);
    file_destroy(names->map);
    file_destroy(names->dump);
    root_release(names->root);
    VECTOR_FREE(&names->origin);
    free(names);
}

NameSource *jit_names_create(Root *root, pid_t own_pid, uint64_t start_clock, const char *program) {
    static const NameSourceOps ops = {resolve, origin, destroy, next_turn};
    SCOPED_FREE char *path = memory_printf("/tmp/perf-%d.map", own_pid);
    JitNames *names = NEW(JitNames);
    *names = (JitNames){
        {&ops, 1}, root_retain(root), advice_for(program), file_create(path, jit_code_read_map)};
    names->map->start_clock = start_clock;
    return &names->source;
}

void jit_names_add_dump(NameSource *source, const char *path) {
    JitNames *names = CONTAINER_OF(source, JitNames, source);
    JitFile *none = nullptr;
    JitFile *dump = file_create(path, jit_code_read_dump);
    // A failure shows again, and is reported, when names are asked for.
    error_free(file_open(dump, names->root));
    if (!atomic_compare_exchange_strong(&names->dump, &none, dump))
        file_destroy(dump);
}
