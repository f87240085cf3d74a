#include "report/json_output.h"

#include "base/text.h"

static json_object *put(json_object *record, const char *key, json_object *value) {
    if (json_object_object_add(record, key, memory_checked(value)) != 0)
        memory_exhausted();
    return value;
}

json_object *json_new_record(void) {
    return memory_checked(json_object_new_object());
}

void json_put_text(json_object *record, const char *key, const char *text) {
    SCOPED_FREE char *clean = text_clean(text);
    put(record, key, json_object_new_string(clean));
}

void json_put_count(json_object *record, const char *key, uint64_t count) {
    put(record, key, json_object_new_uint64(count));
}

void json_put_integer(json_object *record, const char *key, int64_t integer) {
    put(record, key, json_object_new_int64(integer));
}

void json_put_percent(json_object *record, const char *key, double percent) {
    char text[64];
    snprintf(text, sizeof text, "%.3f", percent);
    put(record, key, json_object_new_double_s(percent, text));
}

void json_put_flag(json_object *record, const char *key, bool flag) {
    put(record, key, json_object_new_boolean(flag));
}

void json_put_states(json_object *record, const char *key, const uint64_t by_state[STATE_COUNT]) {
    json_object *states = json_put_record(record, key);
    for (size_t state = 0; state < STATE_COUNT; state++)
        json_put_count(states, thread_state_name(state), by_state[state]);
}

void json_put_notes(json_object *record, const char *key, const Profile *profile) {
    json_object *notes = json_put_list(record, key);
    VECTOR_FOR_EACH(note, &profile->notes) {
        json_object *entry = json_append_record(notes);
        json_put_text(entry, "text", note->text);
        json_put_count(entry, "count", note->count);
    }
}

json_object *json_put_record(json_object *record, const char *key) {
    return put(record, key, json_object_new_object());
}

json_object *json_put_list(json_object *record, const char *key) {
    return put(record, key, json_object_new_array());
}

json_object *json_append_record(json_object *list) {
    json_object *record = json_new_record();
    if (json_object_array_add(list, record) != 0)
        memory_exhausted();
    return record;
}

json_object *json_new_heading(const Profile *profile) {
    const Recording *recording = &profile->recording;
    json_object *heading = json_new_record();
    json_put_text(heading, "event", recording->event);
    json_put_text(heading, "unit", recording->unit == UNIT_NANOSECONDS ? "nanoseconds" : "events");
    json_put_flag(heading, "wall", recording->wall);
    json_put_count(heading, "interval", recording->interval);
    json_put_count(heading, "samples", profile->health.samples);
    json_put_count(heading, "total", profile_total_weight(profile));
    return heading;
}

static const char *text_of(json_object *record, int layout) {
    const char *text =
        json_object_to_json_string_ext(record, layout | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text)
        memory_exhausted();
    return text;
}

void json_print(FILE *out, json_object *record) {
    fprintf(out, "%s\n", text_of(record, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED));
    json_object_put(record);
}

JsonRows json_rows_begin(FILE *out, json_object *heading, const char *key) {
    json_put_list(heading, key);
    const char *text = text_of(heading, JSON_C_TO_STRING_PLAIN);
    fwrite(text, 1, strlen(text) - strlen("]}"), out);
    json_object_put(heading);
    return (JsonRows){out, 0};
}

void json_rows_add(JsonRows *rows, json_object *row) {
    fprintf(rows->out, "%s\n%s", rows->count++ ? "," : "", text_of(row, JSON_C_TO_STRING_PLAIN));
    json_object_put(row);
}

void json_rows_end(JsonRows *rows) {
    fputs("\n]}\n", rows->out);
}
