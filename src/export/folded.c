#include "export/folded.h"

#include <inttypes.h>

#include "base/text.h"
#include "format/mark.h"
#include "report/paths.h"

// Equal texts make one line, even where they are different functions or processes, so lines are
// the nodes of a trie of texts.
typedef struct {
    uint32_t parent, word;
    uint64_t weight;
} Line;

typedef struct {
    const Profile *profile;
    Paths paths;
    Strings words;
    uint32_t *word_of_function;
    VECTOR(Line) lines;
    Map line_index;
    Map line_of_path; // by the line that it continues, and path
    U32Vector pending;
    Buffer text;
} Folder;

static void folder_deinit(Folder *folder) {
    paths_deinit(&folder->paths);
    strings_deinit(&folder->words);
    free(folder->word_of_function);
    VECTOR_FREE(&folder->lines);
    map_deinit(&folder->line_index);
    map_deinit(&folder->line_of_path);
    VECTOR_FREE(&folder->pending);
    VECTOR_FREE(&folder->text);
}

static uint32_t word_of(Folder *folder, const char *name, const char *suffix) {
    folder->text.count = 0;
    text_append_clean(&folder->text, *name ? name : "[unknown]", ";");
    buffer_text(&folder->text, suffix);
    return strings_intern(&folder->words, buffer_as_string(&folder->text));
}

static uint32_t function_word(Folder *folder, uint32_t id) {
    const Profile *profile = folder->profile;
    uint32_t *word = &folder->word_of_function[id];
    if (!*word) {
        ModuleKind kind = profile->modules.items[profile->names.functions.items[id].module].kind;
        *word = word_of(folder, names_function(&profile->names, id),
                        kind == MODULE_KERNEL ? "_[k]" : "");
    }
    return *word;
}

static uint32_t continue_line(Folder *folder, uint32_t parent, uint32_t word) {
    uint64_t *line = map_at(&folder->line_index, pair_key(parent, word));
    if (!*line)
        *line = VECTOR_PUSH(&folder->lines, (Line){parent, word, 0});
    return (uint32_t)*line;
}

static uint32_t line_of(Folder *folder, uint32_t start, uint32_t path) {
    uint32_t line = 0;
    for (; path && !(line = (uint32_t)map_get(&folder->line_of_path, pair_key(start, path)));
         path = folder->paths.nodes.items[path].caller)
        VECTOR_PUSH(&folder->pending, path);
    for (line = line ? line : start; folder->pending.count;) {
        path = folder->pending.items[--folder->pending.count];
        line = continue_line(folder, line,
                             function_word(folder, folder->paths.nodes.items[path].function));
        *map_at(&folder->line_of_path, pair_key(start, path)) = line;
    }
    return line;
}

static void add_samples(Folder *folder) {
    const Profile *profile = folder->profile;
    uint32_t marks[END_COUNT] = {[END_TRUNCATED] = word_of(folder, mark_name(MARK_TRUNCATED), ""),
                                 [END_BROKEN] = word_of(folder, mark_name(MARK_BROKEN), "")};
    SCOPED_FREE uint32_t *line_of_thread = NEW_ARRAY(uint32_t, profile->threads.count);
    VECTOR_FOR_EACH(sample, &profile->samples) {
        uint32_t *process = &line_of_thread[sample->thread];
        const Process *owner = profile_process_of(profile, sample);
        // Folded text that named no processes gets none back.
        if (!*process && (owner->pid || *owner->name))
            *process = continue_line(folder, 0, word_of(folder, owner->name, ""));
        uint32_t line =
            marks[sample->end] ? continue_line(folder, *process, marks[sample->end]) : *process;
        line = line_of(folder, line, folder->paths.of_stack[sample->stack]);
        line = line ? line : continue_line(folder, 0, word_of(folder, "", ""));
        folder->lines.items[line].weight += sample->weight;
    }
}

static int compare_lines(const void *a, const void *b, void *context) {
    const Folder *folder = context;
    const Line *left = &folder->lines.items[*(const uint32_t *)a];
    const Line *right = &folder->lines.items[*(const uint32_t *)b];
    if (left->parent != right->parent)
        return COMPARE(left->parent, right->parent);
    return strcmp(strings_text(&folder->words, left->word),
                  strings_text(&folder->words, right->word));
}

// Depth first and in alphabetical order, so that the text of a prefix is built once.
static void print_lines(Folder *folder, FILE *out) {
    size_t count = folder->lines.count;
    const Line *lines = folder->lines.items;
    SCOPED_FREE uint32_t *order = NEW_ARRAY(uint32_t, count);
    SCOPED_FREE uint32_t *first_child = NEW_ARRAY(uint32_t, count);
    SCOPED_FREE uint32_t *sibling = NEW_ARRAY(uint32_t, count);
    SCOPED_FREE size_t *length = NEW_ARRAY(size_t, count);
    for (uint32_t line = 0; line < count; line++)
        order[line] = line;
    qsort_r(order + 1, count - 1, sizeof *order, compare_lines, folder);
    for (size_t index = count - 1; index > 0; index--) {
        uint32_t line = order[index];
        sibling[line] = first_child[lines[line].parent];
        first_child[lines[line].parent] = line;
    }
    Buffer *text = &folder->text;
    uint64_t carry = folder->profile->recording.interval / 2;
    for (uint32_t line = first_child[0]; line;) {
        text->count = length[lines[line].parent];
        buffer_text(text, lines[line].parent ? ";" : "");
        buffer_text(text, strings_text(&folder->words, lines[line].word));
        length[line] = text->count;
        uint64_t intervals = profile_intervals(folder->profile, lines[line].weight, &carry);
        if (intervals) {
            fwrite(text->items, 1, text->count, out);
            fprintf(out, " %" PRIu64 "\n", intervals);
        }
        uint32_t next = first_child[line];
        for (; !next && line; line = lines[line].parent)
            next = sibling[line];
        line = next;
    }
}

Error *export_folded(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                     FILE *out) {
    SCOPED(folder_deinit) Folder folder = {.profile = profile};
    paths_init(&folder.paths, profile);
    folder.word_of_function = NEW_ARRAY(uint32_t, profile->names.functions.count);
    VECTOR_EXTEND_TO(&folder.lines, 1);
    add_samples(&folder);
    print_lines(&folder, out);
    return nullptr;
}
