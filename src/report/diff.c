#include "report/diff.h"

#include <math.h>

#include "base/file.h"
#include "report/function_name.h"
#include "report/screen.h"
#include "report/time_bound.h"
#include "report/totals.h"

constexpr double MOST_OF_GAIN = 0.7;
constexpr double NEARLY_ALL = 0.95;

enum { NOISE_DEVIATIONS = 3, MOST_NAMED = 5 };

typedef struct {
    Diff *diff;
    Map rows;               // by name and whether it is the kernel's
    Map builds[DIFF_SIDES]; // the hash of each build id, to its module
    bool has_files[DIFF_SIDES];
} Matcher;

static uint64_t build_key(const Module *module) {
    return hash_bytes(module->build_id.bytes, module->build_id.size);
}

// An address means the same only under one build id. Otherwise a file's nameless code is one row.
static char *name_of_nameless(const Matcher *matcher, DiffSide side, const Function *function) {
    const Profile *profile = matcher->diff->profiles[side];
    const Module *module = &profile->modules.items[function->module];
    const char *name = names_text(&profile->names, function->name);
    const char *offset = strrchr(name, '+');
    // Folded text has such names as they are, and nothing tells which build they are of.
    if (matcher->builds[side].count && !matcher->builds[!side].count)
        return memory_copy_string(name);
    if (module->kind != MODULE_FILE && function->module)
        return memory_printf("%s (nameless code)", path_base_name(module->path));
    bool are_alike = matcher->has_files[side] == matcher->has_files[!side] &&
                     !matcher->builds[side].count == !matcher->builds[!side].count;
    if (!function->module || !offset || !are_alike)
        return memory_copy_string(name);
    uint64_t old_module = map_get(&matcher->builds[DIFF_OLD], build_key(module));
    if (old_module && map_get(&matcher->builds[DIFF_NEW], build_key(module))) {
        const char *path = matcher->diff->profiles[DIFF_OLD]->modules.items[old_module].path;
        return memory_printf("%s%s", path_base_name(path), offset);
    }
    // The two builds of a program often go by different names.
    const char *file = path_base_name(module->path);
    if (strcmp(file, path_base_name(profile->recording.target)) == 0)
        file = path_base_name(matcher->diff->profiles[DIFF_OLD]->recording.target);
    return memory_printf("%s (nameless code)", file);
}

static uint32_t row_of(Matcher *matcher, DiffSide side, const Function *function) {
    Diff *diff = matcher->diff;
    const Profile *profile = diff->profiles[side];
    SCOPED_FREE char *nameless =
        function->nameless ? name_of_nameless(matcher, side, function) : nullptr;
    SCOPED_VECTOR Buffer stable = {};
    function_name_stabilize(&stable,
                            nameless ? nameless : names_text(&profile->names, function->name));
    uint32_t name = strings_intern(&diff->text, buffer_as_string(&stable));
    bool kernel = profile->modules.items[function->module].kind == MODULE_KERNEL;
    uint64_t *row = map_at(&matcher->rows, pair_key(name, kernel));
    if (!*row)
        *row = VECTOR_PUSH(&diff->rows, (DiffRow){strings_text(&diff->text, name), kernel});
    return (uint32_t)*row;
}

static void match_functions(Diff *diff) {
    Matcher matcher = {diff};
    VECTOR_PUSH(&diff->rows, (DiffRow){.name = "[no stack]"});
    for (DiffSide side = 0; side < DIFF_SIDES; side++) {
        const Profile *profile = diff->profiles[side];
        for (size_t module = 1; module < profile->modules.count; module++) {
            matcher.has_files[side] |= profile->modules.items[module].kind == MODULE_FILE;
            if (profile->modules.items[module].build_id.size)
                *map_at(&matcher.builds[side], build_key(&profile->modules.items[module])) = module;
        }
    }
    for (DiffSide side = 0; side < DIFF_SIDES; side++) {
        const Names *names = &diff->profiles[side]->names;
        uint32_t *rows = diff->row_of_function[side] = NEW_ARRAY(uint32_t, names->functions.count);
        for (size_t function = 1; function < names->functions.count; function++)
            rows[function] = row_of(&matcher, side, &names->functions.items[function]);
    }
    map_deinit(&matcher.rows);
    map_deinit(&matcher.builds[DIFF_OLD]);
    map_deinit(&matcher.builds[DIFF_NEW]);
}

// A timer fixes how many samples there are, and chance only decides where each falls, so the
// variance is binomial. One interval more allows for where the first and last one fell.
static void add_side(const Diff *diff, DiffSide side, Change *change, const Tally *tally) {
    const Profile *profile = diff->profiles[side];
    double scale = side == DIFF_NEW ? diff->scale : 1;
    double interval = (double)profile->recording.interval;
    double share = (double)tally->weight / (double)profile_total_weight(profile);
    double squares = diff->summed[side] ? (double)tally->weight * interval : tally->squares;
    double deviation = sqrt(squares * (1 - share) + interval * interval);
    change->weight[side] = scale * (double)tally->weight;
    change->noise = hypot(change->noise, NOISE_DEVIATIONS * scale * deviation);
}

static bool measure_the_same(const Profile *old, const Profile *new) {
    return strcmp(weight_name(old), weight_name(new)) == 0 &&
           old->recording.unit == new->recording.unit;
}

Error *diff_init(Diff *diff, const Profile *old, const Profile *new, bool normalize) {
    normalize |= profile_has_bare_counts(old) != profile_has_bare_counts(new);
    *diff = (Diff){.profiles = {old, new}, .normalized = normalize, .scale = 1};
    if (!profile_total_weight(old) || !profile_total_weight(new))
        return error_new("the %s profile has no samples to compare",
                         profile_total_weight(old) ? "new" : "old");
    if (!normalize && !measure_the_same(old, new))
        return error_new("the old profile measures %s and the new one %s; record both with the "
                         "same event and the same choice of --wall, or compare their shares with "
                         "--normalize",
                         weight_name(old), weight_name(new));
    if (normalize)
        diff->scale = (double)profile_total_weight(old) / (double)profile_total_weight(new);
    match_functions(diff);
    for (DiffSide side = 0; side < DIFF_SIDES; side++) {
        const Profile *profile = diff->profiles[side];
        diff->summed[side] = profile->recording.wall || !samples_have_times(profile);
        SCOPED_VECTOR Totals totals =
            totals_by_function(profile, diff->row_of_function[side], diff->rows.count);
        VECTOR_FOR_EACH(row, &totals) {
            add_side(diff, side, &diff->rows.items[row->key].self, &row->self);
            add_side(diff, side, &diff->rows.items[row->key].total, &row->total);
        }
        add_side(diff, side, &diff->whole, &(Tally){.weight = profile_total_weight(profile)});
    }
    return nullptr;
}

void diff_deinit(Diff *diff) {
    VECTOR_FREE(&diff->rows);
    free(TAKE(diff->row_of_function[DIFF_OLD]));
    free(TAKE(diff->row_of_function[DIFF_NEW]));
    strings_deinit(&diff->text);
}

static bool exceeds(const Diff *diff, const Change *change, double percent) {
    return diff_percent(diff, change) > percent && !change_is_noise(change);
}

static int compare_gains(const void *left, const void *right) {
    const DiffRow *a = left, *b = right;
    return COMPARE(change_gain(&b->self), change_gain(&a->self));
}

static const DiffRow *largest_gain(const Diff *diff) {
    const DiffRow *worst = diff->rows.items;
    VECTOR_FOR_EACH(row, &diff->rows)
        worst = compare_gains(row, worst) < 0 ? row : worst;
    return worst;
}

const DiffRow *diff_find_slower_caller(const Diff *diff) {
    const DiffRow *worst = largest_gain(diff), *smallest = nullptr;
    double most = MOST_OF_GAIN * fmax(change_gain(&worst->self), change_gain(&diff->whole));
    VECTOR_FOR_EACH(row, &diff->rows) {
        const Change *total = &row->total;
        if (change_gain(total) <= fmax(most, total->noise))
            continue;
        double size = smallest ? smallest->total.weight[DIFF_NEW] : INFINITY;
        if (total->weight[DIFF_NEW] < size || (total->weight[DIFF_NEW] == size && row == worst))
            smallest = row;
    }
    // One that holds nearly everything, as main does, tells nobody anything.
    bool is_telling =
        smallest && smallest->total.weight[DIFF_NEW] < NEARLY_ALL * diff->whole.weight[DIFF_NEW];
    return is_telling && smallest != worst ? smallest : nullptr;
}

static Error *describe_regression(const Diff *diff, double percent) {
    SCOPED_VECTOR VECTOR(DiffRow) guilty = {};
    const DiffRow *worst = largest_gain(diff);
    VECTOR_FOR_EACH(row, &diff->rows) {
        if (exceeds(diff, &row->self, percent))
            VECTOR_PUSH(&guilty, *row);
    }
    if (!guilty.count && !exceeds(diff, &diff->whole, percent))
        return nullptr;
    if (!guilty.count)
        return error_new("regression: the total grew by %.1f%%, above the limit of %g%%; %s gained "
                         "the most (%+.1f%%)",
                         diff_percent(diff, &diff->whole), percent, worst->name,
                         diff_percent(diff, &worst->self));
    VECTOR_SORT(&guilty, compare_gains);
    SCOPED_VECTOR Buffer list = {};
    for (size_t index = 0; index < MIN(guilty.count, MOST_NAMED); index++) {
        const DiffRow *row = &guilty.items[index];
        SCOPED_FREE char *item = memory_printf("%s%s (%+.1f%%)", index ? ", " : "", row->name,
                                               diff_percent(diff, &row->self));
        buffer_text(&list, item);
    }
    return error_new("regression: %s gained more than %g%% of the old total",
                     buffer_as_string(&list), percent);
}

Error *diff_find_regression(const Diff *diff, double percent) {
    Error *regression = describe_regression(diff, percent);
    const DiffRow *caller = regression ? diff_find_slower_caller(diff) : nullptr;
    return caller ? error_cure(regression, "look at %s (%+.1f%% with its callees)", caller->name,
                               diff_percent(diff, &caller->total))
                  : regression;
}
