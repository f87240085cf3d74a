#include "report/call_tree.h"
#include "support/check.h"

// A few functions are common, so that stacks recurse, and many are rare. Some frames hold two.
static Profile *random_profile(uint64_t *seed) {
    enum { FUNCTIONS = 300, COMMON = 4, SAMPLES = 2000, DEEPEST = 14 };
    Profile *profile = profile_create();
    for (uint32_t id = 1; id <= FUNCTIONS; id++)
        names_intern_nameless(&profile->names, 0, "", id);
    for (uint32_t id = 1; id <= FUNCTIONS; id++) {
        Call calls[] = {{id}, {1 + (uint32_t)(next_random(seed) % FUNCTIONS)}};
        names_set_frame(&profile->names, profile_intern_frame(profile, (Frame){id}), calls,
                        id % 7 ? 1 : 2);
    }
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        uint32_t stack = 0;
        for (uint64_t depth = next_random(seed) % DEEPEST; depth; depth--) {
            uint64_t choices = next_random(seed) % 8 ? COMMON : FUNCTIONS;
            stack =
                profile_intern_stack(profile, stack, 1 + (uint32_t)(next_random(seed) % choices));
        }
        profile_add_sample(profile, (Sample){.weight = 1 + next_random(seed) % 3, .stack = stack});
    }
    return profile;
}

static uint32_t next_heavy(const CallTree *tree, uint32_t node, uint64_t least) {
    node = call_tree_next(tree, node);
    while (node && tree->nodes.items[node].total < least)
        node = call_tree_skip(tree, node);
    return node;
}

static void compare_heavy_nodes(const Profile *profile, Recursion recursion, uint64_t least) {
    SCOPED(call_tree_deinit) CallTree whole;
    SCOPED(call_tree_deinit) CallTree pruned;
    call_tree_init(&whole, profile, recursion);
    call_tree_init_pruned(&pruned, profile, recursion, least);
    assert_true(pruned.nodes.count < whole.nodes.count);
    uint32_t in_pruned = 0;
    for (uint32_t in_whole = 0; (in_whole = next_heavy(&whole, in_whole, least));) {
        in_pruned = next_heavy(&pruned, in_pruned, least);
        const CallNode *wanted = &whole.nodes.items[in_whole];
        const CallNode *got = &pruned.nodes.items[in_pruned];
        assert_int_equal(call_label_key(got->label), call_label_key(wanted->label));
        assert_int_equal(got->depth, wanted->depth);
        assert_int_equal(got->total, wanted->total);
        assert_int_equal(got->self, wanted->self);
        assert_int_equal(got->recursive, wanted->recursive);
        assert_int_equal(got->inlined, wanted->inlined);
    }
    assert_int_equal(next_heavy(&pruned, in_pruned, least), 0);
}

static void pruning_changes_no_heavy_node(void **) {
    uint64_t seed = 1;
    for (uint64_t least = 10; least < 50; least += 2) {
        SCOPED_PROFILE Profile *profile = random_profile(&seed);
        compare_heavy_nodes(profile, RECURSION_FOLDED, least);
        compare_heavy_nodes(profile, RECURSION_KEPT, least);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(pruning_changes_no_heavy_node)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
