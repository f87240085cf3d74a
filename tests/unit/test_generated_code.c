#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "support/check.h"
#include "symbols/jit_code.h"
#include "symbols/jit_names.h"

static const char *name_at(JitCode *code, uint64_t address, uint64_t time) {
    NamedCall call = {""};
    bool contested;
    jit_code_find(code, (NameQuery){address, time}, &call, &contested);
    return call.name;
}

static void ranges_are_found_as_by_looking_at_each(void **) {
    uint64_t seed = 1;
    for (size_t count = 1; count < 600; count += 37) {
        SCOPED_VECTOR RangeIndex index = {};
        for (size_t value = 0; value < count; value++) {
            uint64_t start = next_random(&seed) % 3000;
            range_index_add(&index, start, start + 1 + next_random(&seed) % (value % 9 ? 10 : 900),
                            value);
        }
        range_index_sort(&index);
        for (uint64_t address = 0; address < 4000; address++) {
            const Range *found = range_index_find(&index, address);
            for (const Range *each = index.items + count; each-- > index.items;) {
                if (each->start > address || address >= each->end)
                    continue;
                assert_ptr_equal(found, each);
                found = range_index_next(&index, found, address);
            }
            assert_null(found);
        }
    }
}

static void a_map_is_read_as_it_grows(void **) {
    const char text[] = "1000 10 plain name\n\nnonsense\n0x2000\t0X10  spaced \r\n3000 10\r5000 10 "
                        "after a CR\r4000 10 late\n";
    SCOPED(jit_code_deinit) JitCode code = {};
    size_t used = jit_code_read_map(&code, (Bytes){(const uint8_t *)text, strlen(text) - 3});
    assert_string_equal(name_at(&code, 0x100f, 0), "plain name");
    assert_string_equal(name_at(&code, 0x1010, 0), "");
    assert_string_equal(name_at(&code, 0x2000, 0), "spaced");
    assert_string_equal(name_at(&code, 0x3000, 0), "");
    assert_string_equal(name_at(&code, 0x5000, 0), "after a CR");
    assert_string_equal(name_at(&code, 0x4000, 0), "");
    jit_code_read_map(&code, (Bytes){(const uint8_t *)text + used, strlen(text) - used});
    assert_string_equal(name_at(&code, 0x4000, 0), "late");
}

static void moved_code_keeps_its_name(void **) {
    const uint64_t words[] = {
        // clang-format off
        0x14A695444, 40, 0, 0, 0,
        UINT64_C(64) << 32, 10, 0, 0, 0x1000, 0x10, 7, 'a',
        UINT64_C(64) << 32 | 1, 20, 0, 0, 0x1000, 0x2000, 0x10, 7,
        UINT64_C(64) << 32, 30, 0, 0, 0x1000, 0x10, 8, 'b',
        // clang-format on
    };
    SCOPED(jit_code_deinit) JitCode code = {};
    assert_int_equal(jit_code_read_dump(&code, (Bytes){(const uint8_t *)words, sizeof words}),
                     sizeof words);
    assert_string_equal(name_at(&code, 0x1000, 15), "a");
    assert_string_equal(name_at(&code, 0x1000, 35), "b");
    assert_string_equal(name_at(&code, 0x2000, 35), "a");
    assert_string_equal(name_at(&code, 0x1000, 5), "");
}

static void v8_s_lines_count_from_an_elf_header(void **) {
    const uint64_t words[] = {
        // clang-format off
        0x14A695444, 40, 0xdeadbeef, 0, 0,
        UINT64_C(56) << 32 | 2, 10, 0x1000, 1, 0x1040, 33, 'f',
        UINT64_C(64) << 32, 10, 0, 0, 0x1000, 0x10, 7, 'a',
        // clang-format on
    };
    SCOPED(jit_code_deinit) JitCode code = {};
    jit_code_read_dump(&code, (Bytes){(const uint8_t *)words, sizeof words});
    NamedCall call;
    assert_true(jit_code_find(&code, (NameQuery){0x1000, 20}, &call, &(bool){false}));
    assert_int_equal(call.line, 33);
    assert_string_equal(call.file, "f");
}

static void note_if_named(void *named, [[maybe_unused]] size_t query, const NamedCall *chain,
                          [[maybe_unused]] size_t depth) {
    *(bool *)named = chain->name;
}

static void another_user_s_map_is_ignored(void **) {
    if (geteuid() != 0) {
        print_message("only root can give a file away\n");
        skip();
    }
    SCOPED_FREE char *path = memory_printf("/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    assert_non_null(map);
    fputs("1000 10 planted\n", map);
    fflush(map);
    bool named[2] = {false, false};
    for (uid_t owner = 0; owner < 2 && fchown(fileno(map), owner, 0) == 0; owner++) {
        SCOPED(name_source_release_scoped)
        NameSource *names = jit_names_create(nullptr, getpid(), 0, "");
        names->ops->resolve(names, &(NameQuery){0x1000}, 1, note_if_named, &named[owner]);
    }
    fclose(map);
    unlink(path);
    assert_true(named[0]);
    assert_false(named[1]);
}

static void a_map_that_is_written_anew_is_read_anew(void **) {
    SCOPED_FREE char *path = memory_printf("/tmp/perf-%d.map", getpid());
    SCOPED(name_source_release_scoped)
    NameSource *names = jit_names_create(nullptr, getpid(), 0, "");
    const char *versions[] = {"2000 10 old\n", "1000 10 a new and longer name\n"};
    bool named[2] = {false, false};
    for (size_t version = 0; version < 2; version++) {
        FILE *map = fopen(path, "w");
        assert_non_null(map);
        fputs(versions[version], map);
        fclose(map);
        names->ops->resolve(names, &(NameQuery){0x1000}, 1, note_if_named, &named[version]);
    }
    unlink(path);
    assert_false(named[0]);
    assert_true(named[1]);
}

static void a_last_line_needs_no_newline_unless_a_buffer_ends_there(void **) {
    SCOPED_FREE char *path = memory_printf("/tmp/perf-%d.map", getpid());
    SCOPED(name_source_release_scoped)
    NameSource *names = jit_names_create(nullptr, getpid(), 0, "");
    bool named[2] = {false, true};
    for (int is_cut = 0; is_cut < 2; is_cut++) {
        FILE *map = fopen(path, "w");
        assert_non_null(map);
        // NOLINTNEXTLINE(clang-analyzer-nullability.NullPassedToNonnull): asserted just above
        fprintf(map, "%*s", is_cut ? 4096 : 0, "\n1000 10 name");
        fclose(map);
        names->ops->resolve(names, &(NameQuery){0x1000}, 1, note_if_named, &named[is_cut]);
    }
    unlink(path);
    assert_true(named[0]);
    assert_false(named[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_are_found_as_by_looking_at_each),
        cmocka_unit_test(a_map_is_read_as_it_grows),
        cmocka_unit_test(moved_code_keeps_its_name),
        cmocka_unit_test(v8_s_lines_count_from_an_elf_header),
        cmocka_unit_test(a_map_that_is_written_anew_is_read_anew),
        cmocka_unit_test(a_last_line_needs_no_newline_unless_a_buffer_ends_there),
        cmocka_unit_test(another_user_s_map_is_ignored),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
