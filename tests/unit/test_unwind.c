// Walks over stacks and CFI made by hand, for what real programs on this host cannot show.
#include <dwarf.h>

#include "base/buffer.h"
#include "support/check.h"
#include "unwind/cache.h"
#include "unwind/expression.h"
#include "unwind/walk.h"

enum { FUNCTION_SIZE = 0x100, CODE_START = 0x1000, CODE_END = 0x4000, STACK = 0x70000 };
enum { FUNCTION_LIMIT = 8, FRAME_LIMIT = 16, STACK_WORDS = 1024 };

#define BYTES(...) ((Bytes){(const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})})

typedef struct {
    Buffer cfi;
    FdeIndexEntry index[FUNCTION_LIMIT];
    uint8_t code[CODE_END];
    UnwindTables tables;
    CodeRegion region;
    uint64_t words[STACK_WORDS];
    StackCopy stack;
    Registers registers;
    UnwindCache *cache;
    UnwindFrame frames[FRAME_LIMIT];
    UnwindResult result;
} World;

static void world_destroy(World *world) {
    VECTOR_FREE(&world->cfi);
    free(world->cache);
    free(world);
}
DEFINE_SCOPED(World, world_destroy)
#define SCOPED_WORLD SCOPED(world_destroy_scoped)

static Bytes code_at(void *context, uint64_t address) {
    return bytes_slice((Bytes){((World *)context)->code, CODE_END}, address, CODE_END - address);
}

static const CodeRegion *find_region(void *context, uint64_t address) {
    return address >= CODE_START && address < CODE_END ? &((World *)context)->region : nullptr;
}

static void add_entry(World *world, Bytes head, Bytes instructions) {
    buffer_u32(&world->cfi, (uint32_t)(head.size + instructions.size));
    buffer_append(&world->cfi, head.data, head.size);
    buffer_append(&world->cfi, instructions.data, instructions.size);
    world->tables.eh_frame.bytes = buffer_bytes(&world->cfi);
}

static World *world_create(Arch arch) {
    World *world = NEW(World);
    memset(world->code, arch == ARCH_X86_64 ? 0xcc : 0, sizeof world->code);
    world->tables = (UnwindTables){
        1, arch, .eh_frame = {.word_size = 8, .is_debug_frame = true, .index = world->index},
        .bytes_at = code_at, .context = world};
    world->region = (CodeRegion){CODE_START, CODE_END, 0, &world->tables};
    world->stack = (StackCopy){STACK, {(uint8_t *)world->words, sizeof world->words}};
    world->registers.arch = arch;
    registers_set(&world->registers, arch_info(arch)->sp, STACK);
    world->cache = memory_allocate(1, unwind_cache_size());
    world->result = (UnwindResult){world->frames, FRAME_LIMIT};
    if (arch == ARCH_X86_64)
        add_entry(world, BYTES(255, 255, 255, 255, 1, 0, 1, 0x78, X86_64_RIP),
                  BYTES(DW_CFA_def_cfa, X86_64_RSP, 8, DW_CFA_offset | X86_64_RIP, 1));
    else
        add_entry(world, BYTES(255, 255, 255, 255, 1, 0, 4, 0x78, AARCH64_LR),
                  BYTES(DW_CFA_def_cfa, AARCH64_SP, 0));
    return world;
}

// Returns an address in the new function.
static uint64_t add_function(World *world, Bytes instructions) {
    size_t number = world->tables.eh_frame.index_count++;
    uint64_t bounds[] = {CODE_START + number * FUNCTION_SIZE, FUNCTION_SIZE};
    uint8_t head[4 + sizeof bounds] = {};
    memcpy(head + 4, bounds, sizeof bounds);
    world->index[number] = (FdeIndexEntry){bounds[0], world->cfi.count};
    add_entry(world, (Bytes){head, sizeof head}, instructions);
    return bounds[0] + 16;
}

static uint64_t add_root(World *world) {
    uint8_t return_register = world->tables.arch == ARCH_X86_64 ? X86_64_RIP : AARCH64_LR;
    return add_function(world, BYTES(DW_CFA_undefined, return_register));
}

static void assert_walk(World *world, uint64_t pc, size_t count, StackEnd end) {
    registers_set(&world->registers, arch_info(world->tables.arch)->pc, pc);
    for (int pass = 0; pass < 2; pass++) { // the second finds its rules in the cache
        unwind_stack(world->cache, &(UnwindTarget){find_region, .context = world},
                     &world->registers, &world->stack, &world->result);
        assert_int_equal(world->result.count, count);
        assert_int_equal(world->result.end, end);
    }
}

static void test_register_that_the_source_did_not_give_ends_the_stack(void **state
                                                                      [[maybe_unused]]) {
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    uint64_t leaf = add_function(world, BYTES(DW_CFA_def_cfa_register, X86_64_RBX));
    world->words[4] = add_root(world);
    world->registers.value[X86_64_RBX] = STACK + 32;
    assert_walk(world, leaf, 1, END_BROKEN);
    registers_set(&world->registers, X86_64_RBX, STACK + 32);
    assert_walk(world, leaf, 2, END_COMPLETE);
}

static void test_outer_frame_gets_the_register_that_an_inner_one_saved(void **state
                                                                       [[maybe_unused]]) {
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    uint64_t leaf =
        add_function(world, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | X86_64_RBX, 2));
    world->words[0] = STACK + 80;
    world->words[1] = add_function(world, BYTES(DW_CFA_def_cfa_register, X86_64_RBX));
    world->words[10] = add_root(world);
    registers_set(&world->registers, X86_64_RBX, 7);
    assert_walk(world, leaf, 3, END_COMPLETE);
    assert_in_range(world->result.top, STACK + 88, STACK + 512);

    const UnwindTarget target = {find_region, .context = world};
    Walk walk;
    walk_init(&walk, world->cache, &target, &world->registers, &world->stack, &world->result);
    assert_int_equal(walk_registers(&walk, 0)->value[X86_64_RBX], 7);
    assert_int_equal(walk_registers(&walk, 1)->value[X86_64_RBX], STACK + 80);
}

static void test_hole_is_not_read_as_zeros(void **state [[maybe_unused]]) {
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    uint64_t leaf = add_function(world, BYTES(DW_CFA_def_cfa_offset, 0x88, 0x20)); // 4096 + 8
    world->words[512] = add_root(world);
    world->stack.holes = (uint64_t[]){1};
    assert_walk(world, leaf, 2, END_COMPLETE);
    world->stack.holes = (uint64_t[]){2};
    assert_walk(world, leaf, 1, END_TRUNCATED);
}

static void test_running_out_is_truncated_unless_the_copy_is_whole(void **state [[maybe_unused]]) {
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    uint64_t function = add_function(world, BYTES(DW_CFA_nop));
    for (size_t index = 0; index < STACK_WORDS; index++)
        world->words[index] = function;
    assert_walk(world, function, FRAME_LIMIT, END_TRUNCATED);
    world->stack.bytes.size = 16;
    assert_walk(world, function, 3, END_TRUNCATED);
    world->stack.reaches_top = true;
    assert_walk(world, function, 3, END_BROKEN);
}

static void test_cycle_of_frames_is_broken(void **state [[maybe_unused]]) {
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    uint64_t function =
        add_function(world, BYTES(DW_CFA_def_cfa, X86_64_RBP, 16, DW_CFA_offset | X86_64_RBP, 2));
    memcpy(world->code + function - 2, (uint8_t[]){0xff, 0xd0}, 2); // call *%rax
    world->words[0] = STACK;
    world->words[1] = function;
    registers_set(&world->registers, X86_64_RBP, STACK);
    UnwindFrame frames[64];
    world->result = (UnwindResult){frames, COUNT_OF(frames)};
    assert_walk(world, function, 18, END_BROKEN);
}

static void test_aarch64_link_register_signature_and_signal_frame(void **state [[maybe_unused]]) {
    enum { TRAMPOLINE = 0x3000, SAVED = 2 + 312 / 8 };
    const uint64_t signature = UINT64_C(0x2a) << 48;
    SCOPED_WORLD World *world = world_create(ARCH_AARCH64);
    uint64_t leaf = add_function(world, BYTES(DW_CFA_nop));
    uint64_t handler =
        add_function(world, BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 16,
                                  DW_CFA_offset | AARCH64_FP, 2, DW_CFA_offset | AARCH64_LR, 1));
    memcpy(world->code + TRAMPOLINE, (uint32_t[]){0xd2801168, 0xd4000001}, 8);
    registers_set(&world->registers, AARCH64_LR, handler | signature);
    world->words[1] = TRAMPOLINE | signature;
    world->words[SAVED + AARCH64_PC] = leaf;
    world->words[SAVED + AARCH64_SP] = STACK + 4096;
    world->words[SAVED + AARCH64_LR] = add_root(world);
    assert_walk(world, leaf, 5, END_COMPLETE);
    assert_int_equal(world->frames[1].address, handler - 1);
    assert_int_equal(world->frames[2].flags, FRAME_SIGNAL_RETURN);
    assert_int_equal(world->frames[3].address, leaf);
}

static void test_aarch64_link_register_serves_only_once(void **state [[maybe_unused]]) {
    SCOPED_WORLD World *world = world_create(ARCH_AARCH64);
    uint64_t leaf = add_function(world, BYTES(DW_CFA_nop));
    registers_set(&world->registers, AARCH64_LR, leaf);
    assert_walk(world, leaf, 2, END_BROKEN);
}

static void test_expressions(void **state [[maybe_unused]]) {
    const struct {
        Bytes operations;
        StepOutcome outcome;
        int64_t value;
    } cases[] = {
        {BYTES(DW_OP_breg7, 8, DW_OP_deref_size, 1), STEP_DONE, 0x34},
        {BYTES(DW_OP_const1s, 0xf9, DW_OP_lit2, DW_OP_div), STEP_DONE, -3},
        {BYTES(DW_OP_const1s, 0xf8, DW_OP_lit1, DW_OP_shra, DW_OP_abs), STEP_DONE, 4},
        {BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit4, DW_OP_rot, DW_OP_minus, DW_OP_mul), STEP_DONE,
         -4},
        {BYTES(DW_OP_lit5, DW_OP_lit9, DW_OP_swap, DW_OP_mod), STEP_DONE, 4},
        {BYTES(DW_OP_lit5, DW_OP_lit1, DW_OP_neg, DW_OP_lit0, DW_OP_lt, DW_OP_bra, 1, 0,
               DW_OP_lit6),
         STEP_DONE, 5},
        {BYTES(DW_OP_breg3, 0), STEP_NEEDS_REGISTER},
        {BYTES(DW_OP_lit0, DW_OP_deref), STEP_NEEDS_MEMORY},
        {BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div), STEP_BAD_RULE},
        {BYTES(DW_OP_skip, 0xfd, 0xff), STEP_BAD_RULE},
        {BYTES(DW_OP_plus), STEP_BAD_RULE},
    };
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    world->words[1] = 0x1234;
    StackReader stack = stack_reader(ARCH_X86_64, &world->stack);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        uint64_t value;
        assert_int_equal(expression_evaluate(cases[index].operations, &world->registers, &stack,
                                             nullptr, &value),
                         cases[index].outcome);
        if (cases[index].outcome == STEP_DONE)
            assert_int_equal(value, cases[index].value);
    }
}

static void test_cache_holds_a_compilers_addresses_and_survives_more(void **state
                                                                     [[maybe_unused]]) {
    SCOPED_FREE UnwindCache *cache = memory_allocate(1, unwind_cache_size());
    cache_prepare(cache);
    for (uint32_t key = 1; key <= 400000; key++) {
        cache_put(cache, key, (CompactRule){RULE_FROM_SP, key});
        for (uint32_t old = key == 120000 ? 1 : key; old <= key; old++)
            assert_int_equal(cache_probe(cache, old)->rule.cfa_offset, old);
    }
}

// Every word is a return address or a frame pointer, so stale frames lie everywhere.
static void test_walk_that_follows_a_trail_equals_a_fresh_one(void **state [[maybe_unused]]) {
    enum { USED_WORDS = 48, FIRST_WORD = STACK_PAGE_SIZE / 8 - USED_WORDS / 2 };
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    const uint64_t functions[] = {
        add_function(world, BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | X86_64_RBP, 2)),
        add_function(world, BYTES(DW_CFA_def_cfa_offset, 24)),
        add_function(world, BYTES(DW_CFA_def_cfa_offset, 32, DW_CFA_offset | X86_64_RBP, 3)),
        add_function(world, BYTES(DW_CFA_def_cfa, X86_64_RBP, 16, DW_CFA_offset | X86_64_RBP, 2)),
    };
    uint64_t root = add_root(world);
    SCOPED_FREE UnwindCache *fresh_cache = memory_allocate(1, unwind_cache_size());
    UnwindFrame frames[FRAME_LIMIT];
    uint64_t seed = 1;
    size_t deep_walks = 0;
    for (int turn = 0; turn < 100000; turn++) {
        uint64_t word = FIRST_WORD + next_random(&seed) % USED_WORDS;
        uint64_t kind = next_random(&seed) % 64;
        world->words[word] =
            kind < 4 ? STACK + 8 * (word + 1 + kind) : functions[kind % (kind < 8 ? 4 : 3)];
        for (size_t top = 0; top < 4; top++)
            world->words[FIRST_WORD + USED_WORDS + top] = root;
        uint64_t sp = STACK + 8 * (FIRST_WORD + next_random(&seed) % (USED_WORDS / 2));
        registers_set(&world->registers, X86_64_RSP, sp);
        registers_set(&world->registers, X86_64_RBP, sp + 16);
        registers_set(&world->registers, X86_64_RIP, functions[next_random(&seed) % 4]);
        uint64_t holes = next_random(&seed) % 16 ? 0 : 2;
        world->stack.holes = &holes;
        world->stack.bytes.size = next_random(&seed) % 16 ? sizeof world->words : 8 * word;
        world->result.capacity = next_random(&seed) % 16 ? FRAME_LIMIT : 6;
        UnwindResult fresh = {frames, world->result.capacity};
        UnwindTarget target = {find_region, .context = world};
        unwind_stack(fresh_cache, &target, &world->registers, &world->stack, &fresh);
        target.layout = 1;
        unwind_stack(world->cache, &target, &world->registers, &world->stack, &world->result);

        assert_int_equal(world->result.end, fresh.end);
        assert_int_equal(world->result.count, fresh.count);
        for (size_t index = 0; index < fresh.count; index++)
            assert_memory_equal(&world->frames[index], &frames[index],
                                offsetof(UnwindFrame, flags) + 1);
        deep_walks += fresh.end == END_COMPLETE && fresh.count > 8;
    }
    assert_true(deep_walks > 10000);
}

static void test_trail_of_other_mappings_is_not_followed(void **state [[maybe_unused]]) {
    SCOPED_WORLD World *world = world_create(ARCH_X86_64);
    uint64_t function = add_function(world, BYTES(DW_CFA_nop));
    world->words[0] = world->words[1] = function;
    world->words[2] = add_root(world);
    registers_set(&world->registers, X86_64_RIP, function);
    UnwindTarget target = {find_region, .context = world, .layout = 1};
    for (int pass = 0; pass < 2; pass++)
        unwind_stack(world->cache, &target, &world->registers, &world->stack, &world->result);
    assert_int_equal(world->result.count, 4);
    world->region.bias = (uint64_t)-FUNCTION_SIZE; // the root now lies where the function did
    target.layout = 2;
    unwind_stack(world->cache, &target, &world->registers, &world->stack, &world->result);
    assert_int_equal(world->result.count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_register_that_the_source_did_not_give_ends_the_stack),
        cmocka_unit_test(test_outer_frame_gets_the_register_that_an_inner_one_saved),
        cmocka_unit_test(test_hole_is_not_read_as_zeros),
        cmocka_unit_test(test_running_out_is_truncated_unless_the_copy_is_whole),
        cmocka_unit_test(test_cycle_of_frames_is_broken),
        cmocka_unit_test(test_aarch64_link_register_signature_and_signal_frame),
        cmocka_unit_test(test_aarch64_link_register_serves_only_once),
        cmocka_unit_test(test_expressions),
        cmocka_unit_test(test_walk_that_follows_a_trail_equals_a_fresh_one),
        cmocka_unit_test(test_trail_of_other_mappings_is_not_followed),
        cmocka_unit_test(test_cache_holds_a_compilers_addresses_and_survives_more),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
