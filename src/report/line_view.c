#include "report/line_view.h"

#include "report/table_view.h"
#include "report/tree_text.h"

// Lines around each one with samples, and how far back a function's first line is still shown.
enum { CONTEXT = 3, NEAR_START = 12 };

typedef struct {
    uint32_t number; // 0 where it is unknown
    uint32_t part;
    Tally self, total;
} Line;

// The lines that one function has in one file.
typedef struct {
    uint32_t function, file;
    bool inlined; // into a chosen function, and not chosen itself
    uint64_t self, total;
    size_t first, count;
} Part;

typedef struct {
    VECTOR(Part) parts; // in the order to show them
    VECTOR(Line) lines;
} Listing;

static void listing_deinit(Listing *listing) {
    VECTOR_FREE(&listing->parts);
    VECTOR_FREE(&listing->lines);
}

static int compare_lines(const void *left, const void *right) {
    const Line *a = left, *b = right;
    return COMPARE(pair_key(a->part, a->number), pair_key(b->part, b->number));
}

static int compare_parts(const void *left, const void *right) {
    const Part *a = left, *b = right;
    if (a->inlined != b->inlined)
        return COMPARE(a->inlined, b->inlined);
    int order = a->inlined ? COMPARE(b->self, a->self) : COMPARE(b->total, a->total);
    return order ? order : COMPARE(a->first, b->first);
}

// Adds the lines and parts, and gives each call its line, plus 1, and its part, plus 1.
static void find_lines(Listing *listing, const Profile *profile, const bool *chosen,
                       uint32_t *line_of_call, uint32_t *part_of_call) {
    SCOPED(map_deinit) Map parts = {};
    SCOPED(map_deinit) Map lines = {};
    VECTOR_FOR_EACH(range, &profile->names.of_frame) {
        bool inside = false;
        for (size_t index = range->first + range->count; index-- > range->first;) {
            const Call *call = &profile->names.calls.items[index];
            inside |= chosen[call->function];
            if (!inside)
                continue;
            uint64_t *part = map_at(&parts, pair_key(call->function, call->file));
            if (!*part)
                *part = 1 + VECTOR_PUSH(&listing->parts, (Part){call->function, call->file,
                                                                !chosen[call->function]});
            uint64_t *line = map_at(&lines, pair_key((uint32_t)*part, call->line));
            if (!*line)
                *line = 1 + VECTOR_PUSH(&listing->lines, (Line){call->line, (uint32_t)*part - 1});
            part_of_call[index] = (uint32_t)*part;
            line_of_call[index] = (uint32_t)*line;
        }
    }
}

static Error *explain_no_lines(const Profile *profile, const Part *part) {
    const Names *names = &profile->names;
    uint32_t module = names->functions.items[part->function].module;
    const char *path = profile->modules.items[module].path;
    if (!*path)
        return error_new("this profile has no source lines for %s",
                         names_function(names, part->function));
    return error_new("there are no source lines for %s in %s; build it with -g or install its "
                     "debug package, and record again",
                     names_function(names, part->function), path);
}

static Error *listing_init(Listing *listing, const Profile *profile, const LineOptions *options) {
    SCOPED_FREE uint32_t *line_of_call = NEW_ARRAY(uint32_t, profile->names.calls.count);
    SCOPED_FREE uint32_t *part_of_call = NEW_ARRAY(uint32_t, profile->names.calls.count);
    find_lines(listing, profile, options->chosen, line_of_call, part_of_call);
    SCOPED_VECTOR Totals lines = totals_by_call(profile, line_of_call, listing->lines.count + 1);
    SCOPED_VECTOR Totals parts = totals_by_call(profile, part_of_call, listing->parts.count + 1);
    for (size_t index = 0; index < listing->lines.count; index++) {
        listing->lines.items[index].self = lines.items[index + 1].self;
        listing->lines.items[index].total = lines.items[index + 1].total;
    }
    VECTOR_SORT(&listing->lines, compare_lines);
    bool any_known = false;
    for (size_t index = listing->lines.count; index-- > 0;) {
        const Line *line = &listing->lines.items[index];
        Part *part = &listing->parts.items[line->part];
        part->self += line->self.weight;
        part->total = parts.items[line->part + 1].total.weight;
        part->first = index;
        part->count++;
        any_known |= line->number != 0;
    }
    VECTOR_SORT(&listing->parts, compare_parts);
    if (!any_known)
        return explain_no_lines(profile, &listing->parts.items[0]);
    for (; listing->parts.count > 1; listing->parts.count--) {
        const Part *last = &VECTOR_LAST(&listing->parts);
        if (!last->inlined ||
            percent_of(last->self, listing->parts.items[0].total) >= options->threshold)
            break;
    }
    return nullptr;
}

static const char *text_of_line(const SourceText *text, size_t number) {
    return number && number <= text->lines.count ? text->lines.items[number - 1] : "";
}

// `line` is null for one without samples.
static void print_line(const Screen *screen, const Profile *profile, const SourceText *text,
                       size_t number, const Line *line, size_t indent) {
    if (line) {
        CallNode shares = {.self = line->self.weight};
        call_node_add(&shares, line->total.by_state);
        tree_print_shares(screen, profile, &shares, true);
    } else {
        fprintf(screen->out, "%*s", (int)indent, "");
    }
    indent += number ? screen_print(screen, STYLE_DIM, "%5zu  ", number)
                     : screen_print(screen, STYLE_DIM, "%5s  ", "?");
    screen_print_start(screen, line ? STYLE_PLAIN : STYLE_DIM, text_of_line(text, number),
                       screen_room(screen, indent));
    fputc('\n', screen->out);
}

static void print_part_heading(const Screen *screen, const Profile *profile, const Part *part) {
    fputc('\n', screen->out);
    size_t used = screen_print_name(screen, STYLE_BOLD,
                                    names_function(&profile->names, part->function), screen->width);
    used += screen_print(screen, STYLE_DIM, "%s, %.1f%%%s", part->inlined ? " (inlined)" : "",
                         percent_of(part->total, profile_total_weight(profile)),
                         part->file ? ", in " : "");
    screen_print_text(screen, STYLE_DIM, names_text(&profile->names, part->file),
                      screen_room(screen, used));
    fputc('\n', screen->out);
}

static void print_part(const Screen *screen, const Profile *profile, const Part *part,
                       const Line *lines, const SourceText *text) {
    size_t indent = tree_print_titles(screen, profile, true);
    screen_print(screen, STYLE_DIM, " line\n");
    const Function *function = &profile->names.functions.items[part->function];
    size_t start = function->file == part->file ? function->line : 0;
    size_t shown = 0; // the last line that was
    for (const Line *line = lines; line < lines + part->count; line++) {
        size_t number = line->number;
        size_t from = MAX(number, CONTEXT + 1) - CONTEXT;
        if (shown < start && start <= number && number - start <= NEAR_START)
            from = start;
        from = shown && from <= shown + 2 ? shown + 1 : from;
        if (shown && from > shown + 1 && text->lines.count)
            screen_print(screen, STYLE_DIM, "%*s%s\n", (int)indent + 3, "",
                         screen->glyphs->ellipsis);
        for (; from < number && from <= text->lines.count; from++)
            print_line(screen, profile, text, from, nullptr, indent);
        print_line(screen, profile, text, shown = number, line, indent);
        size_t next = line + 1 < lines + part->count ? line[1].number : SIZE_MAX;
        // A brace at the margin ends the function, and what follows would only confuse.
        while (number && shown < MIN(MIN(number + CONTEXT, next - 1), text->lines.count) &&
               *text_of_line(text, shown) != '}')
            print_line(screen, profile, text, ++shown, nullptr, indent);
    }
}

typedef struct {
    SourceText text;
    Error *error;
} OpenFile;

static void open_files_deinit(Map *files) {
    MAP_FOR_EACH(slot, files) {
        OpenFile *open = map_slot_pointer(slot);
        source_text_deinit(&open->text);
        error_free(open->error);
        free(open);
    }
    map_deinit(files);
}

// Each is read once, as the instances of a template take turns among the same files.
static const OpenFile *open_file(Map *files, SourceFiles *sources, uint32_t file) {
    OpenFile *open = map_get_pointer(files, file);
    if (!open) {
        map_put_pointer(files, file, open = NEW(OpenFile));
        open->error = file ? source_files_read(sources, file, &open->text) : nullptr;
    }
    return open;
}

Error *line_view_print(const Screen *screen, const Profile *profile, const LineOptions *options) {
    SCOPED(listing_deinit) Listing listing = {};
    TRY(listing_init(&listing, profile, options));
    SCOPED(open_files_deinit) Map files = {};
    VECTOR_FOR_EACH(part, &listing.parts) {
        print_part_heading(screen, profile, part);
        bool is_first = !map_get(&files, part->file);
        const OpenFile *open = open_file(&files, options->sources, part->file);
        if (is_first && (open->error || open->text.changed)) {
            screen_print_text(screen, STYLE_WARM,
                              open->error ? error_message(open->error)
                                          : "This file is newer than the recording, so its lines "
                                            "may have moved.",
                              UNLIMITED_WIDTH);
            fputc('\n', screen->out);
        }
        print_part(screen, profile, part, listing.lines.items + part->first, &open->text);
    }
    return nullptr;
}

Error *line_view_print_json(FILE *out, const Profile *profile, const LineOptions *options) {
    SCOPED(listing_deinit) Listing listing = {};
    TRY(listing_init(&listing, profile, options));
    SCOPED(open_files_deinit) Map files = {};
    JsonRows list = json_rows_begin(out, json_new_heading(profile), "lines");
    VECTOR_FOR_EACH(part, &listing.parts) {
        const OpenFile *open = open_file(&files, options->sources, part->file);
        for (size_t index = part->first; index < part->first + part->count; index++) {
            const Line *line = &listing.lines.items[index];
            json_object *record = json_new_record();
            json_put_text(record, "function", names_function(&profile->names, part->function));
            json_put_flag(record, "inlined", part->inlined);
            json_put_text(record, "file", names_text(&profile->names, part->file));
            json_put_count(record, "line", line->number);
            if (open->text.path)
                json_put_text(record, "text", text_of_line(&open->text, line->number));
            table_put_weights(record, profile, line->self.weight, line->total.weight,
                              line->total.by_state);
            json_rows_add(&list, record);
        }
    }
    json_rows_end(&list);
    return nullptr;
}
