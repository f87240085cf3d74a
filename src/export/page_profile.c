// One profile's samples, threads and source lines, for the viewer's page.
#include "base/clock.h"
#include "export/page_samples.h"
#include "export/page_tree.h"

// A line of a function, under the site that called it.
typedef struct {
    uint32_t caller, function, file, line;
} Site;

// What samples with the same process name, end and stack share.
typedef struct {
    uint32_t node, stack;
} Leaf;

typedef struct {
    const Profile *profile;
    Payload *payload;
    PageTree tree;
    uint32_t *order; // the samples, process by process and thread by thread
    uint32_t *leaf_of_sample;
    VECTOR(Leaf) leaves;
} Packer;

static uint32_t function_for(Packer *packer, CallLabel label) {
    return page_tree_function(&packer->tree, packer->profile, label, label.id,
                              call_label_name(packer->profile, label));
}

static void find_leaves(Packer *packer) {
    const Profile *profile = packer->profile;
    SCOPED_FREE uint32_t *node_of_sample = NEW_ARRAY(uint32_t, profile->samples.count);
    SCOPED(call_tree_deinit) CallTree calls = {};
    call_tree_init_placing(&calls, profile, RECURSION_KEPT, node_of_sample);
    SCOPED_FREE uint32_t *page_node = NEW_ARRAY(uint32_t, calls.nodes.count);
    for (uint32_t node = 0; (node = call_tree_next(&calls, node));) {
        const CallNode *call = &calls.nodes.items[node];
        page_node[node] = page_tree_child(&packer->tree, page_node[call->parent],
                                          function_for(packer, call->label), call->inlined);
    }
    SCOPED(map_deinit) Map index = {};
    for (size_t sample = 0; sample < profile->samples.count; sample++) {
        Leaf leaf = {page_node[node_of_sample[sample]], profile->samples.items[sample].stack};
        uint64_t *id = map_at(&index, pair_key(leaf.node, leaf.stack));
        if (!*id)
            *id = VECTOR_PUSH(&packer->leaves, leaf) + 1;
        packer->leaf_of_sample[sample] = (uint32_t)*id - 1;
    }
}

static int compare_u64(const void *left, const void *right) {
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

// Orders the samples, and lists whose they are in the header.
static void put_threads(Packer *packer) {
    const Profile *profile = packer->profile;
    SCOPED_FREE uint32_t *count_of = NEW_ARRAY(uint32_t, profile->threads.count);
    VECTOR_FOR_EACH(sample, &profile->samples)
        count_of[sample->thread]++;
    SCOPED_VECTOR U64Vector threads = {};
    for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
        if (count_of[thread])
            VECTOR_PUSH(&threads, pair_key(profile->threads.items[thread].process, thread));
    }
    VECTOR_SORT(&threads, compare_u64);

    json_object *processes = json_put_list(packer->payload->header, "processes");
    json_object *siblings = nullptr;
    SCOPED_FREE uint32_t *next_of = NEW_ARRAY(uint32_t, profile->threads.count);
    for (uint32_t index = 0, placed = 0; index < threads.count; index++) {
        uint32_t id = (uint32_t)threads.items[index];
        const Thread *thread = &profile->threads.items[id];
        if (!index || thread->process != threads.items[index - 1] >> 32) {
            json_object *process = json_append_record(processes);
            CallLabel label = {thread->process, CALL_PROCESS};
            json_put_text(process, "name", call_label_name(profile, label));
            json_put_integer(process, "pid", profile->processes.items[thread->process].pid);
            siblings = json_put_list(process, "threads");
        }
        json_object *record = json_append_record(siblings);
        json_put_text(record, "name", thread->name);
        json_put_integer(record, "tid", thread->tid);
        json_put_count(record, "samples", count_of[id]);
        next_of[id] = placed;
        placed += count_of[id];
    }
    for (uint32_t sample = 0; sample < profile->samples.count; sample++)
        packer->order[next_of[profile->samples.items[sample].thread]++] = sample;
}

static void put_samples(const Packer *packer) {
    Payload *payload = packer->payload;
    const Sample *samples = packer->profile->samples.items;
    const uint32_t *order = packer->order;
    size_t count = packer->profile->samples.count;
    PAYLOAD_COLUMN(payload, "sample.leaf", at, count, packer->leaf_of_sample[order[at]]);
    PAYLOAD_COLUMN(payload, "sample.weight", at, count, samples[order[at]].weight);
    PAYLOAD_COLUMN(payload, "sample.state", at, count, samples[order[at]].state);

    // Microseconds since the thread's previous sample: finer digits are noise that cannot be
    // packed.
    payload_column(payload, "sample.delay", count);
    uint64_t start = packer->profile->recording.start_time;
    for (uint64_t at = 0, previous = 0; at < count; at++) {
        const Sample *sample = &samples[order[at]];
        if (at && sample->thread != samples[order[at - 1]].thread)
            previous = 0;
        uint64_t time = MAX(previous, (MAX(sample->time, start) - start) / MICROSECOND);
        payload_put(payload, time - previous);
        previous = time;
    }
}

static void put_sites(Packer *packer, U32Vector *files) {
    const Profile *profile = packer->profile;
    const StackNode *stacks = profile->stacks.items;
    SCOPED_FREE bool *is_used = NEW_ARRAY(bool, profile->stacks.count);
    VECTOR_FOR_EACH(leaf, &packer->leaves) {
        for (uint32_t stack = leaf->stack; !is_used[stack]; stack = stacks[stack].caller)
            is_used[stack] = true;
    }
    SCOPED_VECTOR VECTOR(Site) sites = {};
    VECTOR_EXTEND_TO(&sites, 1);
    SCOPED_FREE uint32_t *site_of = NEW_ARRAY(uint32_t, profile->stacks.count);
    SCOPED_FREE uint32_t *text_of = NEW_ARRAY(uint32_t, strings_count(&profile->names.text));
    for (size_t stack = 1; stack < profile->stacks.count; stack++) {
        size_t depth;
        const Call *calls = profile_calls(profile, stacks[stack].frame, &depth);
        site_of[stack] = site_of[stacks[stack].caller];
        while (is_used[stack] && depth--) {
            Call call = calls[depth];
            if (call.file && !text_of[call.file]) {
                text_of[call.file] =
                    payload_text(packer->payload, names_text(&profile->names, call.file));
                VECTOR_PUSH(files, call.file);
            }
            uint32_t function = function_for(packer, (CallLabel){call.function, CALL_FUNCTION});
            Site site = {site_of[stack], function, text_of[call.file], call.file ? call.line : 0};
            site_of[stack] = (uint32_t)VECTOR_PUSH(&sites, site);
        }
    }
    Payload *payload = packer->payload;
    const Leaf *leaves = packer->leaves.items;
    PAYLOAD_COLUMN(payload, "leaf.site", id, packer->leaves.count, site_of[leaves[id].stack]);
    PAYLOAD_COLUMN(payload, "site.caller", id, sites.count, id - sites.items[id].caller);
    PAYLOAD_COLUMN(payload, "site.function", id, sites.count, sites.items[id].function);
    PAYLOAD_COLUMN(payload, "site.file", id, sites.count, sites.items[id].file);
    PAYLOAD_COLUMN(payload, "site.line", id, sites.count, sites.items[id].line);
}

void page_put_profile(Payload *payload, const Profile *profile, U32Vector *files) {
    SCOPED_FREE uint32_t *order = NEW_ARRAY(uint32_t, profile->samples.count);
    SCOPED_FREE uint32_t *leaf_of_sample = NEW_ARRAY(uint32_t, profile->samples.count);
    Packer packer = {profile, payload, .order = order, .leaf_of_sample = leaf_of_sample};
    page_tree_init(&packer.tree, payload);
    find_leaves(&packer);
    page_tree_write(&packer.tree);
    PAYLOAD_COLUMN(payload, "leaf.node", id, packer.leaves.count,
                   packer.tree.nodes.items[packer.leaves.items[id].node].position);
    put_threads(&packer);
    put_samples(&packer);
    put_sites(&packer, files);
    page_tree_deinit(&packer.tree);
    VECTOR_FREE(&packer.leaves);
}
