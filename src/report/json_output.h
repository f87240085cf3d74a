// The JSON that --json prints. Text is made valid UTF-8 and safe for a terminal.
#pragma once

#include <json.h>
#include <stdio.h>

#include "profile/profile.h"

ALLOCATES json_object *json_new_record(void);
// These add a member. Those that give it back leave it empty, to be filled.
void json_put_text(json_object *record, const char *key, const char *text);
void json_put_count(json_object *record, const char *key, uint64_t count);
void json_put_integer(json_object *record, const char *key, int64_t integer);
void json_put_percent(json_object *record, const char *key, double percent);
void json_put_flag(json_object *record, const char *key, bool flag);
void json_put_states(json_object *record, const char *key, const uint64_t by_state[STATE_COUNT]);
void json_put_notes(json_object *record, const char *key, const Profile *profile);
json_object *json_put_record(json_object *record, const char *key);
json_object *json_put_list(json_object *record, const char *key);
json_object *json_append_record(json_object *list);

// A record that starts with what the profile's weights measure.
ALLOCATES json_object *json_new_heading(const Profile *profile);
// Consumes the record.
void json_print(FILE *out, json_object *record);

// A record whose last member is a list of any length, printed a row at a time.
typedef struct {
    FILE *out;
    size_t count;
} JsonRows;

// These consume the records.
JsonRows json_rows_begin(FILE *out, json_object *heading, const char *key);
void json_rows_add(JsonRows *rows, json_object *row);
void json_rows_end(JsonRows *rows);
