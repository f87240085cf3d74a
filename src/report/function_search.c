#include "report/function_search.h"

#include <ctype.h>

#include "base/text.h"
#include "report/function_name.h"
#include "report/totals.h"

enum { MOST_SUGGESTIONS = 5, LONGEST_COMPARED = 100 };

typedef enum { MATCH_NONE, MATCH_TAIL, MATCH_BARE, MATCH_NO_PARAMETERS, MATCH_EXACT } Match;

typedef struct {
    uint32_t function;
    const char *bare; // its name without parameters and template arguments
    Match match;
    size_t distance, rank;
} Candidate;

typedef VECTOR(Candidate) Candidates;

static const char *bare_name(Strings *strings, const char *name) {
    SCOPED_VECTOR Buffer stable = {};
    SCOPED_VECTOR Buffer bare = {};
    function_name_stabilize(&stable, name);
    function_name_simplify(&bare, buffer_as_string(&stable), "");
    return strings_keep(strings, buffer_as_string(&bare));
}

static Match match_of(const Names *names, const Candidate *candidate, const char *wanted,
                      const char *wanted_bare) {
    const Function *function = &names->functions.items[candidate->function];
    const char *name = names_text(names, function->name);
    SCOPED_VECTOR Buffer stable = {};
    SCOPED_VECTOR Buffer shown = {};
    function_name_stabilize(&stable, name);
    text_append_clean(&shown, name, "");
    if (!strcmp(name, wanted) || !strcmp(buffer_as_string(&stable), wanted) ||
        !strcmp(buffer_as_string(&shown), wanted) ||
        (*wanted && !strcmp(names_text(names, function->linkage_name), wanted)))
        return MATCH_EXACT;
    if (candidate->bare == wanted_bare) {
        const char *at = strchr(wanted, '<') ? strstr(name, wanted) : nullptr;
        return at && at[strlen(wanted)] == '(' ? MATCH_NO_PARAMETERS : MATCH_BARE;
    }
    if (!*wanted_bare || !text_ends_with(candidate->bare, wanted_bare))
        return MATCH_NONE;
    char before = candidate->bare[strlen(candidate->bare) - strlen(wanted_bare) - 1];
    return strchr(":./ ", before) ? MATCH_TAIL : MATCH_NONE;
}

// Levenshtein's, ignoring case.
static size_t edit_distance(const char *a, size_t a_length, const char *b) {
    size_t length = strnlen(b, LONGEST_COMPARED);
    size_t row[LONGEST_COMPARED + 1];
    for (size_t column = 0; column <= length; column++)
        row[column] = column;
    for (size_t line = 0; line < MIN(a_length, LONGEST_COMPARED); line++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= length; column++) {
            bool differs = tolower((uint8_t)a[line]) != tolower((uint8_t)b[column - 1]);
            size_t best = MIN(diagonal + differs, MIN(row[column], row[column - 1]) + 1);
            diagonal = row[column];
            row[column] = best;
        }
    }
    return row[length];
}

static const char *last_part(const char *name) {
    const char *colon = strrchr(name, ':');
    return colon ? colon + 1 : name;
}

// To the nearest of the name's namespaces, classes and its own part.
static size_t distance_to_parts(const char *name, const char *wanted) {
    size_t best = SIZE_MAX;
    for (; *name; name += strspn(name, ":")) {
        size_t length = strcspn(name, ":");
        size_t distance = edit_distance(name, length, wanted) + (name[length] != 0);
        best = MIN(best, distance);
        name += length;
    }
    return best;
}

static int compare_candidates(const void *left, const void *right) {
    const Candidate *a = left, *b = right;
    return a->distance != b->distance ? COMPARE(a->distance, b->distance)
                                      : COMPARE(a->rank, b->rank);
}

// The first few distinct names, among candidates that match this well and are this near.
static size_t list_names(Buffer *list, const Candidates *candidates, Match match, size_t distance) {
    const char *listed[MOST_SUGGESTIONS];
    size_t count = 0;
    VECTOR_FOR_EACH(candidate, candidates) {
        bool skip = candidate->match != match || candidate->distance > distance;
        for (size_t index = 0; index < count; index++)
            skip |= listed[index] == candidate->bare;
        if (skip || count == MOST_SUGGESTIONS)
            continue;
        buffer_text(list, count ? ", " : "");
        buffer_text(list, listed[count++] = candidate->bare);
    }
    return count;
}

static Error *suggest(Candidates *candidates, const char *wanted, const char *wanted_bare) {
    size_t tolerance = strlen(last_part(wanted_bare)) / 3 + 1;
    VECTOR_FOR_EACH(candidate, candidates) {
        candidate->distance = distance_to_parts(candidate->bare, last_part(wanted_bare));
        if (strcasestr(candidate->bare, wanted_bare))
            candidate->distance = MIN(candidate->distance, MIN(tolerance, 2));
    }
    VECTOR_SORT(candidates, compare_candidates);
    SCOPED_VECTOR Buffer list = {};
    Error *error = error_new("no sample has a function \"%s\"", wanted);
    if (list_names(&list, candidates, MATCH_NONE, tolerance))
        return error_cure(error, "did you mean %s?", buffer_as_string(&list));
    return error_cure(error, "spoor report --flat lists those that there are");
}

// Without the marks that our own outputs add to a name.
static char *without_marks(const char *wanted) {
    const char *scope = strstr(wanted, "::");
    if (scope && (text_starts_with(wanted, "…::") || text_starts_with(wanted, "..::")))
        wanted = scope + strlen("::");
    bool kernel = text_ends_with(wanted, "_[k]") || text_ends_with(wanted, " [k]");
    return memory_printf("%.*s", (int)(strlen(wanted) - (kernel ? strlen("_[k]") : 0)), wanted);
}

Error *function_search(const Profile *profile, const char *wanted, bool **chosen) {
    const Names *names = &profile->names;
    SCOPED_FREE char *plain = without_marks(wanted);
    SCOPED(strings_deinit) Strings strings = {};
    const char *wanted_bare = bare_name(&strings, plain);
    SCOPED_VECTOR Totals rows = totals_ranked(profile, BY_FUNCTION, ORDER_TOTAL);
    SCOPED_VECTOR Candidates candidates = {};
    Match best = MATCH_NONE;
    VECTOR_FOR_EACH(row, &rows) {
        if (!row->key)
            continue;
        Candidate candidate = {row->key, bare_name(&strings, names_function(names, row->key)),
                               .rank = candidates.count};
        candidate.match = match_of(names, &candidate, plain, wanted_bare);
        best = MAX(best, candidate.match);
        VECTOR_PUSH(&candidates, candidate);
    }
    if (best == MATCH_NONE)
        return suggest(&candidates, wanted, wanted_bare);
    SCOPED_VECTOR Buffer list = {};
    if (best == MATCH_TAIL && list_names(&list, &candidates, best, 0) > 1)
        return error_new("several functions are called \"%s\"; name one, such as %s", wanted,
                         buffer_as_string(&list));
    *chosen = NEW_ARRAY(bool, names->functions.count);
    VECTOR_FOR_EACH(candidate, &candidates)
        (*chosen)[candidate->function] = candidate->match == best;
    return nullptr;
}
