#include "report/table_view.h"

#include "base/file.h"
#include "report/tree_text.h"

enum { WEIGHT_WIDTH = 9, WIDEST_MODULE = 32 };

static const char *module_name(const Profile *profile, uint32_t function) {
    return path_base_name(
        profile->modules.items[profile->names.functions.items[function].module].path);
}

static char *describe_task(const Profile *profile, Grouping grouping, uint32_t key) {
    const char *name = totals_key_name(profile, grouping, key);
    const Thread *thread = grouping == BY_THREAD ? &profile->threads.items[key] : nullptr;
    const Process *process = &profile->processes.items[thread ? thread->process : key];
    if (!process->pid) // as in folded text
        return memory_copy_string(name);
    if (!thread)
        return memory_printf("%s (pid %d)%s%s", name, process->pid, *process->arguments ? "  " : "",
                             process->arguments);
    return memory_printf("%s (tid %d) in %s (pid %d)", name, thread->tid, process->name,
                         process->pid);
}

void table_print_key(const Screen *screen, const Profile *profile, Grouping grouping, uint32_t key,
                     size_t room) {
    if (grouping == BY_FUNCTION && key) {
        tree_print_name(screen, profile, &(CallNode){.label = {key, CALL_FUNCTION}}, room);
    } else if (grouping == BY_PROCESS || grouping == BY_THREAD) {
        SCOPED_FREE char *text = describe_task(profile, grouping, key);
        screen_print_text(screen, STYLE_PLAIN, text, room);
    } else {
        screen_print_text(screen, STYLE_PLAIN, totals_key_name(profile, grouping, key), room);
    }
}

// Gives how many rows there were before.
static size_t select_rows(Totals *rows, const Profile *profile, const TableOptions *options) {
    size_t all = rows->count, kept = 0;
    VECTOR_FOR_EACH(row, rows) {
        if (kept < options->limit &&
            percent_of(row->total.weight, profile_total_weight(profile)) >= options->threshold)
            rows->items[kept++] = *row;
    }
    rows->count = kept;
    return all;
}

static size_t module_column_width(const Screen *screen, const Profile *profile,
                                  const Totals *rows) {
    size_t width = strlen("module");
    VECTOR_FOR_EACH(row, rows)
        width = MAX(width, strlen(module_name(profile, row->key)));
    return MIN(width, MIN(WIDEST_MODULE, screen->width / 5));
}

void table_print(const Screen *screen, const Profile *profile, const TableOptions *options) {
    Grouping grouping = options->grouping;
    SCOPED_VECTOR Totals rows = totals_ranked(profile, grouping, options->order);
    size_t all = select_rows(&rows, profile, options);
    uint64_t whole = profile_total_weight(profile);
    bool has_self = grouping < BY_PROCESS;
    bool by_self = has_self && options->order == ORDER_SELF;
    bool has_modules = grouping == BY_FUNCTION && profile->modules.count > 1;
    size_t module_width = has_modules ? module_column_width(screen, profile, &rows) : 0;
    int weight_width = (int)MAX(strlen(text_of_weight(profile, whole).text), WEIGHT_WIDTH);

    tree_print_titles(screen, profile, has_self);
    screen_print(screen, STYLE_DIM, "%*s  %-*s%s\n", weight_width,
                 profile->recording.unit == UNIT_NANOSECONDS ? (by_self ? "self time" : "time")
                                                             : "count",
                 has_modules ? (int)module_width + 2 : 0, has_modules ? "module" : "",
                 grouping_name(grouping));
    VECTOR_FOR_EACH(row, &rows) {
        CallNode shares = {.self = row->self.weight};
        call_node_add(&shares, row->total.by_state);
        size_t used = tree_print_shares(screen, profile, &shares, has_self);
        used += screen_print(screen, STYLE_PLAIN, "%*s  ", weight_width,
                             text_of_weight(profile, by_self ? shares.self : shares.total).text);
        if (has_modules) {
            size_t room = screen->width == UNLIMITED_WIDTH ? UNLIMITED_WIDTH : module_width;
            size_t width =
                screen_print_text(screen, STYLE_DIM, module_name(profile, row->key), room);
            fprintf(screen->out, "%*s", (int)(module_width - MIN(width, module_width) + 2), "");
            used += module_width + 2;
        }
        table_print_key(screen, profile, grouping, row->key, screen_room(screen, used));
        fputc('\n', screen->out);
    }
    if (rows.count < all && !options->is_excerpt)
        screen_print(screen, STYLE_DIM, "%s more left out; see %s\n",
                     text_of_count(all - rows.count).text,
                     rows.count == options->limit ? "--limit" : "--threshold");
}

static void put_process(json_object *record, const Process *process) {
    json_put_integer(record, "pid", process->pid);
    json_put_integer(record, "parent_pid", process->parent_pid);
    json_put_text(record, "cgroup", process->cgroup);
    json_put_text(record, "arguments", process->arguments);
}

void table_put_key(json_object *record, const Profile *profile, Grouping grouping, uint32_t key) {
    const Names *names = &profile->names;
    json_put_text(record, "name", totals_key_name(profile, grouping, key));
    if (grouping == BY_FUNCTION) {
        const Function *function = &names->functions.items[key];
        json_put_text(record, "module", profile->modules.items[function->module].path);
        json_put_text(record, "file", names_text(names, function->file));
        json_put_count(record, "line", function->line);
    } else if (grouping == BY_MODULE) {
        key = key < profile->modules.count ? key : 0;
        json_put_text(record, "path", profile->modules.items[key].path);
        json_put_text(record, "build_id",
                      build_id_text(&profile->modules.items[key].build_id).text);
        json_put_text(record, "names", names_origin(names, key));
    } else if (grouping == BY_PROCESS) {
        put_process(record, &profile->processes.items[key]);
    } else if (grouping == BY_THREAD) {
        const Thread *thread = &profile->threads.items[key];
        json_put_integer(record, "tid", thread->tid);
        json_put_integer(record, "pid", profile->processes.items[thread->process].pid);
        json_put_text(record, "process", profile->processes.items[thread->process].name);
    }
}

void table_put_weights(json_object *record, const Profile *profile, uint64_t self, uint64_t total,
                       const uint64_t by_state[STATE_COUNT]) {
    json_put_count(record, "self", self);
    json_put_count(record, "total", total);
    json_put_percent(record, "self_percent", percent_of(self, profile_total_weight(profile)));
    json_put_percent(record, "total_percent", percent_of(total, profile_total_weight(profile)));
    if (profile->recording.wall)
        json_put_states(record, "states", by_state);
}

void table_print_json(FILE *out, const Profile *profile, const TableOptions *options) {
    SCOPED_VECTOR Totals rows = totals_ranked(profile, options->grouping, options->order);
    select_rows(&rows, profile, options);
    JsonRows list = json_rows_begin(out, json_new_heading(profile), "rows");
    VECTOR_FOR_EACH(row, &rows) {
        json_object *record = json_new_record();
        table_put_key(record, profile, options->grouping, row->key);
        table_put_weights(record, profile, row->self.weight, row->total.weight,
                          row->total.by_state);
        json_rows_add(&list, record);
    }
    json_rows_end(&list);
}
