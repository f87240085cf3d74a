#include "object/finder.h"

#include <elf.h>
#include <errno.h>
#include <libdeflate.h>
#include <stdarg.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "object/debuginfod.h"
#include "object/folder_index.h"
#include "object/section.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct Finder {
    atomic_uint references;
    Root *sysroot;
    StringVector debug_folders;
    StringVector sysroot_folder; // none or one
    bool sysroot_is_system;
    Arena texts;
    _Atomic(FolderIndex *) debug_index, sysroot_index; // made on first need
    char *section_cache;
    bool download, show_progress;
    atomic_bool gave_up_downloading;
};

// Once a search has found its file, further tries do nothing.
typedef struct {
    Finder *finder;
    FileTest *test;
    const void *wanted;
    Object *found;
} Search;

typedef struct {
    const Object *object;
    uint32_t checksum; // from its debug link
} DebugFileOf;

Error *finder_create(const FinderOptions *options, Finder **result) {
    SCOPED(finder_release_scoped) Finder *finder = NEW(Finder);
    finder->references = 1;
    finder->download = options->download;
    finder->show_progress = options->show_progress;
    finder->section_cache = options->keeps_sections ? section_cache_folder() : nullptr;
    if (options->download)
        TRY(debuginfod_check());
    VECTOR_FOR_EACH(folder, &options->debug_folders) {
        SCOPED(root_release_scoped) Root *proof = nullptr;
        TRY(error_context(root_of_folder(*folder, &proof), "--debug-dir"));
        VECTOR_PUSH(&finder->debug_folders, arena_copy_string(&finder->texts, *folder));
    }
    if (options->sysroot) {
        TRY(error_context(root_of_folder(options->sysroot, &finder->sysroot), "--sysroot"));
        VECTOR_PUSH(&finder->sysroot_folder, arena_copy_string(&finder->texts, options->sysroot));
        SCOPED_FD int release = -1;
        error_free(root_open(finder->sysroot, "/etc/os-release", &release));
        finder->sysroot_is_system = release >= 0;
    }
    *result = TAKE(finder);
    return nullptr;
}

Finder *finder_retain(Finder *finder) {
    if (finder)
        finder->references++;
    return finder;
}

void finder_release(Finder *finder) {
    if (!finder || --finder->references)
        return;
    root_release(finder->sysroot);
    VECTOR_FREE(&finder->debug_folders);
    VECTOR_FREE(&finder->sysroot_folder);
    arena_deinit(&finder->texts);
    folder_index_destroy(finder->debug_index);
    folder_index_destroy(finder->sysroot_index);
    free(finder->section_cache);
    free(finder);
}

const char *finder_section_cache(const Finder *finder) {
    return finder->section_cache;
}

static void consider(Search *search, Object *candidate) {
    if (candidate && search->test(candidate, search->wanted))
        search->found = candidate;
    else
        object_release(candidate);
}

PRINTF_LIKE(3, 4) static void try_path(Search *search, Root *root, const char *format, ...) {
    if (search->found)
        return;
    char path[4096];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    Object *candidate = nullptr;
    if (length >= 0 && (size_t)length < sizeof path)
        error_free(object_open(root, path, &candidate));
    consider(search, candidate);
}

// Takes over `path`, which may be null.
static void try_own_path(Search *search, char *path) {
    if (path)
        try_path(search, nullptr, "%s", path);
    free(path);
}

static void try_id_folder(Search *search, Root *root, const char *folder, const BuildId *id) {
    BuildIdText hex = build_id_text(id);
    try_path(search, root, "%s/.build-id/%.2s/%s.debug", folder, hex.text, hex.text + 2);
}

char *finder_perf_cache_path(const BuildId *id, const char *kind) {
    BuildIdText hex = build_id_text(id);
    const char *home = getenv("HOME");
    if (!home || !id->size)
        return nullptr;
    return memory_printf("%s/.debug/.build-id/%.2s/%.38s/%s", home, hex.text, hex.text + 2, kind);
}

static void try_index(Search *search, const BuildId *id, const StringVector *folders,
                      _Atomic(FolderIndex *) *index) {
    if (search->found || !folders->count)
        return;
    if (!*index) {
        FolderIndex *none = nullptr;
        FolderIndex *made = folder_index_create(folders);
        if (!atomic_compare_exchange_strong(index, &none, made))
            folder_index_destroy(made);
    }
    size_t position = 0;
    for (const char *path; (path = folder_index_next(*index, id, &position));)
        try_path(search, nullptr, "%s", path);
}

// A whole system is slow to walk. Its debug files have their places, and most are not installed,
// so only a binary that has gone from its path is worth that.
static void try_indexed_folders(Search *search, const BuildId *id, bool is_lost_binary) {
    Finder *finder = search->finder;
    try_index(search, id, &finder->debug_folders, &finder->debug_index);
    if (is_lost_binary || !finder->sysroot_is_system)
        try_index(search, id, &finder->sysroot_folder, &finder->sysroot_index);
}

static void try_download(Search *search, const BuildId *id, DebuginfodKind kind, const char *path) {
    Finder *finder = search->finder;
    if (search->found || !finder->download || finder->gave_up_downloading || !id->size)
        return;
    char *downloaded = nullptr;
    SCOPED(error_free_scoped)
    Error *error =
        debuginfod_download(id, kind, path_base_name(path), finder->show_progress, &downloaded);
    // A server that hangs would cost the time limit again for every other file.
    if (error && error_code(error) == ETIME)
        finder->gave_up_downloading = true;
    try_own_path(search, downloaded);
}

bool finder_gave_up_downloading(const Finder *finder) {
    return finder->gave_up_downloading;
}

// `root` is that of the binary, which may be a container's.
static void try_debug_files_by_id(Search *search, Root *root, const BuildId *id) {
    if (!id->size)
        return;
    VECTOR_FOR_EACH(folder, &search->finder->debug_folders)
        try_id_folder(search, nullptr, *folder, id);
    if (search->finder->sysroot)
        try_id_folder(search, search->finder->sysroot, SYSTEM_DEBUG_FOLDER, id);
    if (root)
        try_id_folder(search, root, SYSTEM_DEBUG_FOLDER, id);
    try_id_folder(search, nullptr, SYSTEM_DEBUG_FOLDER, id);
    try_own_path(search, finder_perf_cache_path(id, "debug"));
    try_own_path(search, debuginfod_cache_path(id, DEBUGINFOD_DEBUG_FILE));
    try_indexed_folders(search, id, false);
}

// How much of the path is its folder, with the last slash.
static int folder_length(const char *path) {
    return (int)(path_base_name(path) - path);
}

static void try_named(Search *search, const Object *object, const char *path) {
    int folder = folder_length(object->path);
    const char *name = path_base_name(path);
    try_path(search, object->root, "%.*s%s", *path == '/' ? 0 : folder, object->path, path);
    if (name != path)
        try_path(search, object->root, "%.*s%s", folder, object->path, name);
    VECTOR_FOR_EACH(debug_folder, &search->finder->debug_folders)
        try_path(search, nullptr, "%s/%s", *debug_folder, name);
}

static bool is_build(const Object *candidate, const void *wanted) {
    const BuildId *id = wanted;
    return !id->size || build_id_matches(&candidate->build_id, id);
}

static bool is_binary_of_build(const Object *candidate, const void *wanted) {
    const Section *text = object_section(candidate, ".text");
    return is_build(candidate, wanted) && (!text || text->type != SHT_NOBITS);
}

// Every process of a machine has the same vdso, so ours serves for a recording made here.
static void try_own_vdso(Search *search) {
    Object *vdso = nullptr;
    error_free(object_of_own_vdso(&vdso));
    consider(search, vdso);
}

// Tries the recorded path, and says why that is not the file.
static Error *try_recorded_path(Search *search, const char *path, const BuildId *id) {
    Root *sysroot = search->finder->sysroot;
    if (strcmp(path, VDSO_PATH) == 0) {
        if (id->size || !sysroot)
            try_own_vdso(search);
        return error_new("the vdso is that of another kernel");
    }
    if (*path != '/')
        return error_new("%s is not a file", path);
    Object *candidate = nullptr;
    TRY(object_open(sysroot, path, &candidate));
    consider(search, candidate);
    return error_new("%s is another build than the one recorded (%s)", path,
                     build_id_text(id).text);
}

Error *finder_find_binary(Finder *finder, const char *path, const BuildId *id, Object **object) {
    Search search = {finder, is_binary_of_build, id};
    SCOPED(error_free_scoped) Error *reason = try_recorded_path(&search, path, id);
    if (id->size && !search.found) {
        if (finder->sysroot && *path == '/')
            try_path(&search, nullptr, "%s", path);
        try_own_path(&search, finder_perf_cache_path(id, *path == '[' ? "vdso" : "elf"));
        try_own_path(&search, debuginfod_cache_path(id, DEBUGINFOD_BINARY));
        try_indexed_folders(&search, id,
                            *path == '/' && !text_starts_with(path, SYSTEM_DEBUG_FOLDER));
        try_download(&search, id, DEBUGINFOD_BINARY, path);
        search.test = is_build;
        try_debug_files_by_id(&search, nullptr, id);
        try_download(&search, id, DEBUGINFOD_DEBUG_FILE, path);
    }
    *object = search.found;
    if (search.found)
        return nullptr;
    return error_cure(TAKE(reason), "give a folder that holds the right file with --sysroot");
}

char *finder_path_of(const Finder *finder, const Object *object) {
    const char *folder = object->root ? VECTOR_LAST(&finder->sysroot_folder) : "";
    SCOPED_FREE char *path = memory_printf("%s%s", folder, object->path);
    return realpath(path, nullptr);
}

static bool is_debug_file(const Object *candidate, const void *wanted) {
    const DebugFileOf *of = wanted;
    bool adds_something = false;
    for (const char *const *name =
             (const char *[]){".debug_info", ".debug_frame", ".symtab", nullptr};
         *name; name++)
        adds_something |= section_exists(candidate, *name) && !section_exists(of->object, *name);
    if (!adds_something)
        return false;
    if (of->object->build_id.size)
        return build_id_equal(&candidate->build_id, &of->object->build_id);
    return libdeflate_crc32(0, candidate->image.data, candidate->image.size) == of->checksum;
}

static void try_debug_link(Search *search, DebugFileOf *of) {
    const Object *object = of->object;
    const Section *link = object_section(object, ".gnu_debuglink");
    Cursor cursor = cursor_over(link ? link->bytes : (Bytes){});
    const char *name = path_base_name(cursor_string(&cursor));
    cursor_skip(&cursor, -cursor_offset(&cursor) % 4);
    of->checksum = cursor_u32(&cursor);
    if (cursor.failed)
        return;
    int folder = folder_length(object->path);
    try_named(search, object, name);
    try_path(search, object->root, "%.*s.debug/%s", folder, object->path, name);
    VECTOR_FOR_EACH(debug_folder, &search->finder->debug_folders)
        try_path(search, nullptr, "%s/%.*s%s", *debug_folder, folder, object->path, name);
    try_path(search, object->root, SYSTEM_DEBUG_FOLDER "%.*s%s", folder, object->path, name);
}

Object *finder_find_debug_file(Finder *finder, const Object *object, bool may_download) {
    DebugFileOf of = {object};
    Search search = {finder, is_debug_file, &of};
    try_debug_files_by_id(&search, object->root, &object->build_id);
    try_debug_link(&search, &of);
    if (may_download)
        try_download(&search, &object->build_id, DEBUGINFOD_DEBUG_FILE, object->path);
    return search.found;
}

Object *finder_find_named(Finder *finder, const Object *object, const char *path, FileTest *test,
                          const void *wanted) {
    Search search = {finder, test, wanted};
    try_named(&search, object, path);
    return search.found;
}

static bool is_supplement(const Object *candidate, const void *wanted) {
    BuildId id = candidate->build_id;
    if (object_section(candidate, ".debug_sup"))
        section_supplement_link(candidate, &id);
    return build_id_equal(&id, wanted);
}

Object *finder_find_supplement(Finder *finder, const Object *object, const char *path,
                               const BuildId *id) {
    Search search = {finder, is_supplement, id};
    try_named(&search, object, path);
    try_debug_files_by_id(&search, object->root, id);
    try_download(&search, id, DEBUGINFOD_DEBUG_FILE, path);
    return search.found;
}
