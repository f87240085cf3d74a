#include "report/diff_view.h"

#include <math.h>

#include "report/health.h"
#include "report/json_output.h"

typedef struct {
    const DiffRow *row;
    const Change *change;
} Entry;

typedef VECTOR(Entry) Entries;

// Real changes come first, the largest first.
static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    if (change_is_noise(a->change) != change_is_noise(b->change))
        return change_is_noise(a->change) ? 1 : -1;
    int order = COMPARE(fabs(change_gain(b->change)), fabs(change_gain(a->change)));
    return order ? order : strcmp(a->row->name, b->row->name);
}

static Entries rank_rows(const Diff *diff, const DiffViewOptions *options, bool with_unchanged) {
    Entries entries = {};
    VECTOR_FOR_EACH(row, &diff->rows) {
        const Change *change = options->order == ORDER_SELF ? &row->self : &row->total;
        bool sampled = row->total.weight[DIFF_OLD] > 0 || row->total.weight[DIFF_NEW] > 0;
        if (sampled && (with_unchanged || fabs(change_gain(change)) >= 0.5) &&
            fabs(diff_percent(diff, change)) >= options->threshold)
            VECTOR_PUSH(&entries, (Entry){row, change});
    }
    VECTOR_SORT(&entries, compare_entries);
    return entries;
}

static ShortText text_of_amount(const Diff *diff, double weight) {
    if (!diff->normalized)
        return text_of_weight(diff->profiles[DIFF_OLD], (uint64_t)fmin(weight + 0.5, 0x1p63));
    ShortText share;
    snprintf(share.text, sizeof share.text, "%.1f%%", 100 * weight / diff->whole.weight[DIFF_OLD]);
    return share;
}

static void print_change(const Screen *screen, const Diff *diff, const Change *change,
                         const char *name, const char *mark) {
    double gain = change_gain(change);
    bool noise = change_is_noise(change);
    Style style = noise ? STYLE_DIM : STYLE_PLAIN;
    size_t used = screen_print(screen,
                               noise      ? STYLE_DIM
                               : gain > 0 ? STYLE_HOT
                                          : STYLE_GOOD,
                               "%+7.1f%%", diff_percent(diff, change));
    used += screen_print(screen, style, " %10s %10s  %-5s  ",
                         text_of_amount(diff, change->weight[DIFF_OLD]).text,
                         text_of_amount(diff, change->weight[DIFF_NEW]).text, noise ? "noise" : "");
    screen_print_name(screen, style, name, screen_room(screen, used + strlen(mark)));
    screen_print(screen, STYLE_DIM, "%s\n", mark);
}

void diff_view_print(const Screen *screen, const Diff *diff, const DiffViewOptions *options) {
    for (DiffSide side = 0; side < DIFF_SIDES; side++) {
        screen_print(screen, STYLE_DIM, side == DIFF_OLD ? "old  " : "new  ");
        health_print_total(screen, diff->profiles[side]);
        fputs("     ", screen->out);
        health_print(screen, diff->profiles[side]);
    }
    screen_print(screen, STYLE_DIM, "\n%8s %10s %10s  %5s  function, by %s %s\n", "change", "old",
                 "new", "", options->order == ORDER_SELF ? "self" : "total",
                 diff->normalized                                               ? "share"
                 : diff->profiles[DIFF_OLD]->recording.unit == UNIT_NANOSECONDS ? "time"
                                                                                : "count");
    if (!diff->normalized)
        print_change(screen, diff, &diff->whole, "[all]", "");
    SCOPED_VECTOR Entries entries = rank_rows(diff, options, false);
    size_t real = 0;
    while (real < entries.count && !change_is_noise(entries.items[real].change))
        real++;
    size_t shown = MIN(MIN(entries.count, options->limit), real + options->noise_limit);
    for (size_t index = 0; index < shown; index++) {
        const Entry *entry = &entries.items[index];
        print_change(screen, diff, entry->change, entry->row->name,
                     entry->row->kernel ? " [k]" : "");
    }
    if (entries.count > shown)
        screen_print(screen, STYLE_DIM, "%s more left out; see --limit\n",
                     text_of_count(entries.count - shown).text);
    const DiffRow *caller = options->order == ORDER_SELF ? diff_find_slower_caller(diff) : nullptr;
    if (caller) {
        screen_print(screen, STYLE_DIM, "Most of the gain is within this, counting its callees:\n");
        print_change(screen, diff, &caller->total, caller->name, caller->kernel ? " [k]" : "");
    } else if (!real) {
        screen_print(screen, STYLE_PLAIN, "No function changed by more than sampling noise%s.\n",
                     options->threshold > 0 ? " and the threshold" : "");
    }
}

static void put_change(json_object *parent, const char *key, const Diff *diff,
                       const Change *change) {
    json_object *record = json_put_record(parent, key);
    json_put_integer(record, "old", llround(change->weight[DIFF_OLD]));
    json_put_integer(record, "new", llround(change->weight[DIFF_NEW]));
    json_put_percent(record, "change_percent", diff_percent(diff, change));
    json_put_integer(record, "noise", llround(change->noise));
    json_put_flag(record, "significant", !change_is_noise(change));
}

void diff_view_print_json(FILE *out, const Diff *diff, const DiffViewOptions *options,
                          const Error *regression) {
    const Recording *recording = &diff->profiles[DIFF_OLD]->recording;
    json_object *heading = json_new_record();
    json_put_text(heading, "unit", recording->unit == UNIT_NANOSECONDS ? "nanoseconds" : "events");
    json_put_flag(heading, "normalized", diff->normalized);
    json_put_flag(heading, "regression", regression != nullptr);
    put_change(heading, "total", diff, &diff->whole);
    JsonRows list = json_rows_begin(out, heading, "functions");
    SCOPED_VECTOR Entries entries = rank_rows(diff, options, true);
    for (size_t index = 0; index < MIN(entries.count, options->limit); index++) {
        const DiffRow *row = entries.items[index].row;
        json_object *record = json_new_record();
        json_put_text(record, "name", row->name);
        json_put_flag(record, "kernel", row->kernel);
        put_change(record, "self", diff, &row->self);
        put_change(record, "total", diff, &row->total);
        json_rows_add(&list, record);
    }
    json_rows_end(&list);
}
