#include "report/source_text.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/elf_names.h"

constexpr size_t SIZE_LIMIT = 32 * MIB;

enum { TAB_WIDTH = 8, MOST_WITNESSES = 4 };

typedef struct {
    char *from;
    char *to; // with symlinks resolved
} SourceMap;

// Frames of different modules that claim to be in one file.
typedef struct {
    uint32_t frames[MOST_WITNESSES];
} Witnesses;

typedef struct {
    bool searched;
    NameSource *names;
} Binary;

struct SourceFiles {
    const Profile *profile;
    Finder *finder;
    VECTOR(SourceMap) maps;
    char *current_folder;
    Witnesses *witnesses; // by file
    Binary *binaries;     // by module
};

typedef struct {
    const char *path;
    bool named;
} Claim;

void source_text_deinit(SourceText *text) {
    free(text->path);
    VECTOR_FREE(&text->lines);
    arena_deinit(&text->storage);
    *text = (SourceText){};
}

static void add_witness(const Profile *profile, Witnesses *witnesses, uint32_t frame) {
    for (size_t index = 0; index < MOST_WITNESSES; index++) {
        uint32_t *known = &witnesses->frames[index];
        *known = *known ? *known : frame;
        if (profile->frames.items[*known].module == profile->frames.items[frame].module)
            return;
    }
}

static Error *add_map(SourceFiles *files, const char *map) {
    const char *equals = strchr(map, '=');
    if (!equals || !equals[1])
        return error_new("--source-map takes OLD=NEW, not \"%s\"", map);
    char *to = realpath(equals + 1, nullptr);
    if (!to)
        return error_system(errno, "--source-map: cannot find %s", equals + 1);
    int length = (int)(equals - map);
    while (length && map[length - 1] == '/')
        length--;
    VECTOR_PUSH(&files->maps, (SourceMap){memory_printf("%.*s", length, map), to});
    return nullptr;
}

Error *source_files_create(const Profile *profile, Finder *finder, const StringVector *maps,
                           SourceFiles **result) {
    SCOPED(source_files_destroy_scoped) SourceFiles *files = NEW(SourceFiles);
    *files = (SourceFiles){.profile = profile,
                           .finder = finder,
                           .current_folder = realpath(".", nullptr),
                           .witnesses = NEW_ARRAY(Witnesses, strings_count(&profile->names.text)),
                           .binaries = NEW_ARRAY(Binary, profile->modules.count)};
    VECTOR_FOR_EACH(map, maps)
        TRY(add_map(files, *map));
    for (uint32_t frame = 1; frame < profile->frames.count; frame++) {
        if (profile->modules.items[profile->frames.items[frame].module].kind != MODULE_FILE)
            continue;
        size_t count;
        const Call *calls = profile_calls(profile, frame, &count);
        for (size_t level = 0; level < count; level++)
            add_witness(profile, &files->witnesses[calls[level].file], frame);
    }
    *result = TAKE(files);
    return nullptr;
}

void source_files_destroy(SourceFiles *files) {
    if (!files)
        return;
    VECTOR_FOR_EACH(map, &files->maps) {
        free(map->from);
        free(map->to);
    }
    VECTOR_FREE(&files->maps);
    for (size_t module = 0; module < files->profile->modules.count; module++)
        name_source_release(files->binaries[module].names);
    free(files->binaries);
    free(files->witnesses);
    free(files->current_folder);
    free(files);
}

static NameSource *names_of_module(SourceFiles *files, uint32_t id) {
    Binary *binary = &files->binaries[id];
    if (!binary->searched) {
        binary->searched = true;
        const Module *module = &files->profile->modules.items[id];
        SCOPED(object_release_scoped) Object *object = nullptr;
        error_free(finder_find_binary(files->finder, module->path, &module->build_id, &object));
        binary->names = object ? elf_names_create(object, files->finder) : nullptr;
    }
    return binary->names;
}

static void check_claim(void *context, [[maybe_unused]] size_t query, const NamedCall *chain,
                        size_t depth) {
    Claim *claim = context;
    for (size_t level = 0; level < depth; level++)
        claim->named |= chain[level].file && strcmp(chain[level].file, claim->path) == 0;
}

static bool binary_names_file(SourceFiles *files, uint32_t file) {
    Claim claim = {names_text(&files->profile->names, file), false};
    const uint32_t *frames = files->witnesses[file].frames;
    for (size_t index = 0; index < MOST_WITNESSES && frames[index] && !claim.named; index++) {
        const Frame *frame = &files->profile->frames.items[frames[index]];
        NameSource *names = names_of_module(files, frame->module);
        if (names)
            names->ops->resolve(names, &(NameQuery){frame->address, 0}, 1, check_claim, &claim);
    }
    return claim.named;
}

// What follows the folder in the path, from its slash on, or null.
static const char *rest_after(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return text_starts_with(path, folder) && path[length] == '/' ? path + length : nullptr;
}

// Nothing lies under "/" by this rule, and hidden files are where secrets are kept.
static bool lies_under(const char *path, const char *folder) {
    const char *rest = folder ? rest_after(path, folder) : nullptr;
    return rest && !strstr(rest, "/.");
}

static bool lies_in_offered_folder(const SourceFiles *files, const char *path) {
    VECTOR_FOR_EACH(map, &files->maps) {
        if (lies_under(path, map->to))
            return true;
    }
    return lies_under(path, files->current_folder);
}

// A line that is not UTF-8 is taken for Latin-1.
static const char *presentable_line(Arena *storage, const uint8_t *at, const uint8_t *end,
                                    Buffer *line, Buffer *clean) {
    bool is_utf8 = !u8_check(at, (size_t)(end - at));
    line->count = clean->count = 0;
    for (size_t column = 0; at < end;) {
        ucs4_t code = *at;
        at += is_utf8 ? u8_mbtouc(&code, at, (size_t)(end - at)) : 1;
        size_t repeats = code == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;
        code = code == '\t' || code == '\f' ? ' ' : code;
        for (uint8_t bytes[4]; repeats--; column += (size_t)MAX(uc_width(code, "UTF-8"), 0))
            buffer_append(line, bytes, (size_t)u8_uctomb(bytes, code, sizeof bytes));
    }
    text_append_clean(clean, buffer_as_string(line), "");
    return arena_copy_string(storage, buffer_as_string(clean));
}

static void split_lines(SourceText *text, const char *at) {
    SCOPED_VECTOR Buffer line = {};
    SCOPED_VECTOR Buffer clean = {};
    at = text_skip_byte_order_mark(at);
    while (*at) {
        const char *end = at + strcspn(at, "\r\n");
        VECTOR_PUSH(&text->lines, presentable_line(&text->storage, (const uint8_t *)at,
                                                   (const uint8_t *)end, &line, &clean));
        at = end + (text_starts_with(end, "\r\n") ? 2 : *end != 0);
    }
}

static Error *read_file(SourceFiles *files, uint32_t file, const char *path, SourceText *text) {
    SCOPED_FD int fd = -1;
    TRY(error_cure(root_open(nullptr, path, &fd), "say where it is with --source-map OLD=NEW"));
    // Asking the descriptor leaves no moment in which a symlink could be swapped.
    SCOPED_FREE char *link = memory_printf("/proc/self/fd/%d", fd);
    SCOPED_FREE char *real_path = realpath(link, nullptr);
    struct stat status;
    if (!real_path || fstat(fd, &status) != 0)
        return error_system(errno, "cannot resolve %s", path);
    if (!lies_in_offered_folder(files, real_path) && !binary_names_file(files, file))
        return error_new("%s was not read, as no binary here confirms that it is source code; "
                         "run in a folder above it, or use --source-map OLD=NEW",
                         path);
    // The files in /proc have no size, and some never end.
    SCOPED_VECTOR Buffer contents = {};
    if (status.st_size)
        TRY(error_context(fd_read_all(fd, SIZE_LIMIT, &contents), "%s", path));
    if (!contents.count || strlen(buffer_as_string(&contents)) != contents.count)
        return error_new("%s holds no text", path);
    split_lines(text, buffer_as_string(&contents));
    text->path = TAKE(real_path);
    uint64_t recorded = files->profile->recording.start_clock;
    text->changed = recorded && status.st_mtime > (time_t)(recorded / SECOND);
    return nullptr;
}

Error *source_files_read(SourceFiles *files, uint32_t file, SourceText *text) {
    *text = (SourceText){};
    const char *path = names_text(&files->profile->names, file);
    SCOPED(error_free_scoped) Error *first = nullptr;
    VECTOR_FOR_EACH(map, &files->maps) {
        const char *rest = *map->from ? rest_after(path, map->from) : path;
        if (!rest)
            continue;
        SCOPED_FREE char *mapped = memory_printf("%s/%s", map->to, rest + (*rest == '/'));
        Error *error = read_file(files, file, mapped, text);
        if (!error)
            return nullptr;
        first = error_first(first, error);
    }
    Error *error = read_file(files, file, path, text);
    return error ? error_first(TAKE(first), error) : nullptr;
}
