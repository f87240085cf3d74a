#include "report/info.h"

#include "base/clock.h"
#include "report/health.h"
#include "report/json_output.h"
#include "report/table_view.h"
#include "report/time_bound.h"

enum { LABEL_WIDTH = 12, SHARE_WIDTH = 9, USUAL_ROWS = 10 };

static ShortText text_of_clock(uint64_t clock, const char *format) {
    ShortText result = {""};
    time_t seconds = (time_t)(clock / SECOND);
    struct tm local;
    if (clock && localtime_r(&seconds, &local))
        strftime(result.text, sizeof result.text, format, &local);
    return result;
}

// Consumes `value`, and prints nothing if that is empty.
static void print_field(const Screen *screen, const char *label, char *value) {
    if (*value) {
        screen_print(screen, STYLE_DIM, "%-*s", LABEL_WIDTH, label);
        screen_print_text(screen, STYLE_PLAIN, value, UNLIMITED_WIDTH);
        fputc('\n', screen->out);
    }
    free(value);
}

static char *describe_machine(const Recording *recording) {
    const char *parts[] = {recording->host, recording->kernel_release,
                           recording->arch ? arch_info(recording->arch)->name : "",
                           recording->cpu_model};
    Buffer text = {};
    for (size_t index = 0; index < COUNT_OF(parts); index++) {
        buffer_text(&text, text.count && *parts[index] ? ", " : "");
        buffer_text(&text, parts[index]);
    }
    return buffer_as_string(&text);
}

static void print_recording(const Screen *screen, const Profile *profile) {
    const Recording *recording = &profile->recording;
    print_field(screen, "target", memory_copy_string(recording->target));
    print_field(screen, "started",
                memory_copy_string(text_of_clock(recording->start_clock, "%F %T %z").text));
    if (recording->duration)
        print_field(screen, "duration",
                    memory_copy_string(text_of_duration(recording->duration).text));
    print_field(screen, "machine", describe_machine(recording));
    print_field(screen, "source", memory_copy_string(recording->source));
    if (*recording->event && !profile_has_bare_counts(profile))
        print_field(screen, "event",
                    memory_printf("%s, a sample every %s%s", recording->event,
                                  text_of_weight(profile, recording->interval).text,
                                  recording->wall ? ", on and off the CPU" : ""));
}

static void print_health(const Screen *screen, const Profile *profile) {
    const Health *health = &profile->health;
    print_field(screen, samples_have_times(profile) ? "samples" : "summed rows",
                memory_printf("%s, with %s lost and %s throttled",
                              text_of_count(health->samples).text, text_of_count(health->lost).text,
                              text_of_count(health->throttled).text));
    print_field(screen, "stacks",
                memory_printf("%s complete, %s truncated, %s broken, %s kernel only",
                              text_of_count(health->ends[END_COMPLETE]).text,
                              text_of_count(health->ends[END_TRUNCATED]).text,
                              text_of_count(health->ends[END_BROKEN]).text,
                              text_of_count(health->ends[END_KERNEL_ONLY]).text));
    if (health->guessed || health->stitched)
        print_field(screen, "",
                    memory_printf("%s with a guessed frame, %s stitched",
                                  text_of_count(health->guessed).text,
                                  text_of_count(health->stitched).text));
    uint64_t total = profile_total_weight(profile);
    print_field(
        screen, "total",
        memory_printf("%s (%s)", text_of_weight(profile, total).text, weight_name(profile)));
    for (size_t state = 0; profile->recording.wall && state < STATE_COUNT; state++)
        print_field(screen, thread_state_name(state),
                    memory_printf("%s (%.1f%%)",
                                  text_of_weight(profile, health->weight[state]).text,
                                  percent_of(health->weight[state], total)));
    if (health_has_account(profile))
        print_field(screen, "accounted",
                    memory_printf("%s of CPU time by the kernel, of which %s went unseen",
                                  text_of_duration(health->accounted_cpu).text,
                                  text_of_duration(health_unseen_cpu(profile)).text));
    VECTOR_FOR_EACH(note, &profile->notes)
        print_field(screen, "note", note_describe(note));
}

static void print_detail(const Screen *screen, const char *label, const char *text) {
    if (!*text)
        return;
    screen_print(screen, STYLE_DIM, "%*s%s ", SHARE_WIDTH + 2, "", label);
    screen_print_text(screen, STYLE_DIM, text, UNLIMITED_WIDTH);
    fputc('\n', screen->out);
}

static void print_list(const Screen *screen, const Profile *profile, Grouping grouping,
                       const char *title, size_t limit) {
    SCOPED_VECTOR Totals rows = totals_ranked(profile, grouping, ORDER_SELF);
    if (rows.count)
        screen_print(screen, STYLE_BOLD, "\n%s (%s)\n", title, text_of_count(rows.count).text);
    for (size_t index = 0; index < MIN(rows.count, limit); index++) {
        uint32_t key = rows.items[index].key;
        screen_print_share(screen, rows.items[index].self.weight, profile_total_weight(profile));
        fputs("  ", screen->out);
        table_print_key(screen, profile, grouping, key, screen_room(screen, SHARE_WIDTH));
        fputc('\n', screen->out);
        if (grouping == BY_PROCESS)
            print_detail(screen, "cgroup", profile->processes.items[key].cgroup);
        if (grouping == BY_MODULE && key < profile->modules.count) {
            print_detail(screen, "build id",
                         build_id_text(&profile->modules.items[key].build_id).text);
            print_detail(screen, "names:", names_origin(&profile->names, key));
        }
    }
    if (rows.count > limit)
        screen_print(screen, STYLE_DIM, "%*sand %s more; --all lists them\n", SHARE_WIDTH, "",
                     text_of_count(rows.count - limit).text);
}

void info_print(const Screen *screen, const Profile *profile, bool everything) {
    print_recording(screen, profile);
    print_health(screen, profile);
    size_t limit = everything ? SIZE_MAX : USUAL_ROWS;
    print_list(screen, profile, BY_PROCESS, "Processes", limit);
    print_list(screen, profile, BY_THREAD, "Threads", limit);
    print_list(screen, profile, BY_MODULE, "Files, by the share of their own code", limit);
}

static void put_list(json_object *info, const char *name, const Profile *profile,
                     Grouping grouping) {
    json_object *list = json_put_list(info, name);
    SCOPED_VECTOR Totals rows = totals_ranked(profile, grouping, ORDER_SELF);
    VECTOR_FOR_EACH(row, &rows) {
        json_object *record = json_append_record(list);
        table_put_key(record, profile, grouping, row->key);
        json_put_count(record, "samples", row->self.samples);
        json_put_count(record, "weight", row->self.weight);
        json_put_percent(record, "percent",
                         percent_of(row->self.weight, profile_total_weight(profile)));
    }
}

void info_print_json(FILE *out, const Profile *profile) {
    const Recording *recording = &profile->recording;
    const Health *health = &profile->health;
    json_object *info = json_new_heading(profile);
    json_put_text(info, "source", recording->source);
    json_put_text(info, "target", recording->target);
    json_put_text(info, "start", text_of_clock(recording->start_clock, "%FT%T%z").text);
    json_put_count(info, "start_clock_ns", recording->start_clock);
    json_put_count(info, "duration_ns", recording->duration);
    json_put_text(info, "host", recording->host);
    json_put_text(info, "kernel", recording->kernel_release);
    json_put_text(info, "arch", recording->arch ? arch_info(recording->arch)->name : "");
    json_put_text(info, "cpu", recording->cpu_model);
    json_put_count(info, "lost", health->lost);
    json_put_count(info, "throttled", health->throttled);
    json_put_count(info, "guessed", health->guessed);
    json_put_count(info, "no_stack", health->no_stack);
    json_put_count(info, "stitched", health->stitched);
    json_object *ends = json_put_record(info, "ends");
    for (size_t end = 0; end < END_COUNT; end++)
        json_put_count(ends, stack_end_name(end), health->ends[end]);
    json_put_states(info, "weights", health->weight);
    json_put_count(info, "accounted_cpu_ns", health->accounted_cpu);
    json_put_count(info, "unseen_cpu_ns", health_unseen_cpu(profile));
    json_put_notes(info, "notes", profile);
    put_list(info, "processes", profile, BY_PROCESS);
    put_list(info, "threads", profile, BY_THREAD);
    put_list(info, "files", profile, BY_MODULE);
    json_print(out, info);
}
