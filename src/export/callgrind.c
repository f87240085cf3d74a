// Readers take a function's inclusive cost to be the sum of the calls to it. So a sample is charged
// only to the outermost call of each function, and every stack hangs from a root for its process.
#include "export/callgrind.h"

#include <inttypes.h>

#include "base/text.h"
#include "export/marks.h"

// Time in a line of a function or, if there is a callee, in the calls from there.
typedef struct {
    uint32_t function, line, callee;
    uint64_t weight;
    uint64_t passing; // as `weight`, but with the calls that recur
} Cost;

// A function, a mark or a root.
typedef struct {
    const char *name;
    uint32_t module;
    uint32_t file;   // readers split a function that is in several, so each has only one
    uint32_t active; // how often it is on the stack that is being visited
} Entry;

typedef struct {
    const Profile *profile;
    FILE *out;
    VECTOR(Entry) entries;
    VECTOR(Cost) costs;
    Map cost_index;
    Map named;     // the numbers whose text has been written
    Map namesakes; // how many functions have a file and name
    Strings root_names;
    Buffer text;
} Writer;

typedef struct {
    const Writer *writer;
    Cost cost;
} Wanted;

static void writer_deinit(Writer *writer) {
    VECTOR_FREE(&writer->entries);
    VECTOR_FREE(&writer->costs);
    map_deinit(&writer->cost_index);
    map_deinit(&writer->named);
    map_deinit(&writer->namesakes);
    strings_deinit(&writer->root_names);
    VECTOR_FREE(&writer->text);
}

static void add_entries(Writer *writer) {
    const Names *names = &writer->profile->names;
    for (uint32_t id = 0; id < marked_function_count(writer->profile); id++) {
        uint32_t module = id < names->functions.count ? names->functions.items[id].module : 0;
        VECTOR_PUSH(&writer->entries, (Entry){marked_function_name(writer->profile, id), module});
    }
    VECTOR_FOR_EACH(call, &names->calls) {
        Entry *entry = &writer->entries.items[call->function];
        if (!entry->file ||
            (call->file && call->file == names->functions.items[call->function].file))
            entry->file = call->file;
    }
}

static int compare_costs(const void *left, const void *right) {
    const Cost *a = left;
    const Cost *b = right;
    if (a->function != b->function)
        return COMPARE(a->function, b->function);
    return COMPARE(pair_key(a->line, a->callee), pair_key(b->line, b->callee));
}

static bool cost_matches(const void *context, uint64_t number) {
    const Wanted *wanted = context;
    return compare_costs(&wanted->writer->costs.items[number - 1], &wanted->cost) == 0;
}

static void charge(Writer *writer, const Call *site, uint32_t callee, uint64_t weight) {
    bool is_at_home = site->file == writer->entries.items[site->function].file;
    Wanted wanted = {writer, {site->function, is_at_home ? site->line : 0, callee}};
    uint64_t *number = map_at_hashed(&writer->cost_index,
                                     hash_pair(pair_key(site->function, callee), wanted.cost.line),
                                     cost_matches, &wanted);
    if (!*number)
        *number = VECTOR_PUSH(&writer->costs, wanted.cost) + 1;
    Cost *cost = &writer->costs.items[*number - 1];
    cost->passing += weight;
    cost->weight += writer->entries.items[callee].active ? 0 : weight;
}

typedef struct {
    uint64_t total;
    uint32_t first_child, next_sibling;
    uint32_t outermost; // function
} Node;

static const Call *calls_of(const Profile *profile, uint32_t stack, size_t *depth) {
    return profile_calls(profile, profile->stacks.items[stack].frame, depth);
}

static uint32_t root_of(Writer *writer, const char *process) {
    SCOPED_FREE char *name = *process ? memory_printf("[process %s]", process) : nullptr;
    uint32_t id = strings_intern(&writer->root_names, name ? name : "[process]");
    uint32_t root = (uint32_t)marked_function_count(writer->profile) + id - 1;
    if (root == writer->entries.count)
        VECTOR_PUSH(&writer->entries, (Entry){strings_text(&writer->root_names, id)});
    return root;
}

// Charges each sample's two ends, and leaves its weight at its node.
static void charge_samples(Writer *writer, Node *nodes) {
    const Profile *profile = writer->profile;
    SCOPED_FREE uint32_t *roots = NEW_ARRAY(uint32_t, profile->processes.count);
    VECTOR_FOR_EACH(sample, &profile->samples) {
        uint32_t process = profile->threads.items[sample->thread].process;
        if (!roots[process])
            roots[process] = root_of(writer, profile->processes.items[process].name);
        Call caller = {roots[process]};
        if (mark_of(sample)) {
            charge(writer, &caller, mark_function(profile, mark_of(sample)), sample->weight);
            caller.function = mark_function(profile, mark_of(sample));
        }
        charge(writer, &caller, nodes[sample->stack].outermost, sample->weight);
        nodes[sample->stack].total += sample->weight;
    }
}

static void enter(Writer *writer, uint32_t stack, uint64_t weight) {
    const Profile *profile = writer->profile;
    uint32_t caller = profile->stacks.items[stack].caller;
    size_t depth;
    const Call *site = caller ? calls_of(profile, caller, &depth) : nullptr;
    const Call *calls = calls_of(profile, stack, &depth);
    while (depth-- > 0) {
        if (site)
            charge(writer, site, calls[depth].function, weight);
        site = &calls[depth];
        writer->entries.items[site->function].active++;
    }
}

static void leave(Writer *writer, uint32_t stack) {
    size_t depth;
    const Call *calls = calls_of(writer->profile, stack, &depth);
    while (depth-- > 0)
        writer->entries.items[calls[depth].function].active--;
}

static void charge_stacks(Writer *writer) {
    const Profile *profile = writer->profile;
    const StackNode *stacks = profile->stacks.items;
    SCOPED_FREE Node *nodes = NEW_ARRAY(Node, profile->stacks.count);
    size_t depth;
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const Call *calls = calls_of(profile, stack, &depth);
        uint32_t caller = stacks[stack].caller;
        nodes[stack].outermost = caller ? nodes[caller].outermost : calls[depth - 1].function;
    }
    charge_samples(writer, nodes);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        if (nodes[stack].total)
            charge(writer, calls_of(profile, stack, &depth), 0, nodes[stack].total);
    }
    for (uint32_t stack = profile->stacks.count - 1; stack; stack--) {
        Node *caller = &nodes[stacks[stack].caller];
        if (!nodes[stack].total)
            continue;
        caller->total += nodes[stack].total;
        nodes[stack].next_sibling = caller->first_child;
        caller->first_child = stack;
    }
    for (uint32_t stack = 0; stack || nodes[0].first_child;) {
        uint32_t child = nodes[stack].first_child;
        if (child) {
            nodes[stack].first_child = nodes[child].next_sibling;
            enter(writer, child, nodes[child].total);
            stack = child;
        } else {
            leave(writer, stack);
            stack = stacks[stack].caller;
        }
    }
}

// KCachegrind would find a cycle in these, and then show its members' costs without each other's.
static void drop_calls_back(Writer *writer) {
    size_t kept = 0;
    VECTOR_FOR_EACH(cost, &writer->costs) {
        if (cost->weight || cost->callee == cost->function)
            writer->costs.items[kept++] = *cost;
    }
    writer->costs.count = kept;
}

static const char *clean(Writer *writer, const char *text) {
    writer->text.count = 0;
    text_append_clean(&writer->text, *text ? text : "???", "");
    return buffer_as_string(&writer->text);
}

typedef enum { OBJECTS, FILES, FUNCTIONS } Table;

// "KEY=(NUMBER)", with the text if this is its first use. Tells whether it was.
static bool put_name(Writer *writer, const char *key, Table table, uint32_t id, const char *text) {
    fprintf(writer->out, "%s=(%" PRIu32 ")", key, id + 1);
    uint64_t *named = map_at(&writer->named, pair_key(table, id));
    if (*named)
        return false;
    *named = true;
    fprintf(writer->out, " %s", clean(writer, text));
    return true;
}

static void put_entry(Writer *writer, uint32_t id, bool is_callee) {
    const Entry *entry = &writer->entries.items[id];
    const Profile *profile = writer->profile;
    put_name(writer, is_callee ? "cob" : "\nob", OBJECTS, entry->module,
             profile->modules.items[entry->module].path);
    put_name(writer, is_callee ? "\ncfi" : "\nfl", FILES, entry->file,
             names_text(&profile->names, entry->file));
    if (put_name(writer, is_callee ? "\ncfn" : "\nfn", FUNCTIONS, id, entry->name)) {
        // callgrind_annotate would add up namesakes in different binaries.
        uint64_t count =
            ++*map_at(&writer->namesakes, hash_pair((uintptr_t)entry->name, entry->file));
        if (count > 1)
            fprintf(writer->out, " #%" PRIu64, count);
    }
    fputc('\n', writer->out);
}

static void put_header(Writer *writer) {
    const Recording *recording = &writer->profile->recording;
    FILE *out = writer->out;
    fputs("# callgrind format\nversion: 1\ncreator: spoor " SPOOR_VERSION "\n", out);
    if (writer->profile->processes.count == 2 && writer->profile->processes.items[1].pid > 0)
        fprintf(out, "pid: %" PRId32 "\n", writer->profile->processes.items[1].pid);
    fprintf(out, "cmd: %s\n", clean(writer, recording->target));
    fprintf(out, "desc: Event: %s\n", clean(writer, recording->event));
    fprintf(out, "positions: line\nevents: %s\nsummary: %" PRIu64 "\n",
            recording->unit == UNIT_NANOSECONDS ? "Nanoseconds"
            : recording->interval == 1          ? "Samples"
                                                : "Events",
            profile_total_weight(writer->profile));
}

Error *export_callgrind(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                        FILE *out) {
    SCOPED(writer_deinit) Writer writer = {profile, out};
    add_entries(&writer);
    charge_stacks(&writer);
    drop_calls_back(&writer);
    VECTOR_SORT(&writer.costs, compare_costs);
    put_header(&writer);
    const Names *names = &profile->names;
    uint32_t current = 0;
    VECTOR_FOR_EACH(cost, &writer.costs) {
        if (cost->function != current)
            put_entry(&writer, cost->function, false);
        // callgrind_annotate shows a line's calls only if it has a cost of its own.
        if (cost->callee && (cost->function != current || cost[-1].line != cost->line))
            fprintf(out, "%" PRIu32 " 0\n", cost->line);
        current = cost->function;
        if (cost->callee) {
            put_entry(&writer, cost->callee, true);
            // Sampling counts no calls; this is how often the call was seen.
            fprintf(out, "calls=%" PRIu64 " %" PRIu32 "\n",
                    MAX(cost->passing / profile->recording.interval, 1),
                    cost->callee < names->functions.count
                        ? names->functions.items[cost->callee].line
                        : 0);
        }
        fprintf(out, "%" PRIu32 " %" PRIu64 "\n", cost->line, cost->weight);
    }
    fprintf(out, "\ntotals: %" PRIu64 "\n", profile_total_weight(profile));
    return nullptr;
}
