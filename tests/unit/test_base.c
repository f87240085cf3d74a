#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/input.h"
#include "base/string_table.h"
#include "base/text.h"
#include "support/check.h"

static void map_agrees_with_an_array(void **) {
    enum { KEYS = 500 };
    uint64_t expected[KEYS] = {};
    SCOPED(map_deinit) Map map = {};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = next_random(&seed) % KEYS;
        assert_int_equal(map_get(&map, key), expected[key]);
        expected[key] = next_random(&seed) % 3 ? step : 0;
        if (expected[key])
            *map_at(&map, key) = step;
        else
            map_remove(&map, key);
    }
    size_t visited = 0;
    MAP_FOR_EACH(slot, &map) {
        assert_int_equal(slot->value, expected[slot->key]);
        visited++;
    }
    assert_int_equal(visited, map.count);
}

static void equal_strings_share_an_id(void **) {
    SCOPED(strings_deinit) Strings strings = {};
    assert_int_equal(strings_intern(&strings, ""), 0);
    assert_int_equal(strings_intern(&strings, "main"), 1);
    assert_int_equal(strings_intern_text(&strings, "mainly", 4), 1);
    assert_int_equal(strings_intern(&strings, "mai"), 2);
    assert_string_equal(strings_text(&strings, 2), "mai");
}

static void varints_round_trip_and_stop_at_the_end(void **) {
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        uint64_t value = next_random(&seed) << 1 >> (round % 64);
        SCOPED_VECTOR Buffer buffer = {};
        buffer_uleb(&buffer, value);
        buffer_sleb(&buffer, (int64_t)-value);
        Cursor cursor = cursor_over(buffer_bytes(&buffer));
        assert_int_equal(cursor_uleb(&cursor), value);
        assert_int_equal(cursor_sleb(&cursor), -value);
        assert_false(cursor.failed);
        assert_int_equal(cursor_u32(&cursor), 0);
        assert_true(cursor.failed);
    }
}

static void foreign_text_is_made_safe(void **) {
    SCOPED_FREE char *clean = text_clean("a\033[2J\n\xff\xc2\x9b caf\xc3\xa9");
    assert_string_equal(clean, "a\\x1b[2J\\x0a\\xff\\xc2\\x9b caf\xc3\xa9");
}

static void errors_gather_context_and_a_cure(void **) {
    Error *error = error_cure(error_context(error_system(ENOENT, "open"), "a"), "create it");
    assert_int_equal(error_code(error), ENOENT);
    assert_fails_with(error, "a: open: No such file or directory; create it");
}

static Error *allocate_too_much([[maybe_unused]] void *context) {
    Arena arena = {};
    return arena_allocate(&arena, SIZE_MAX);
}

static void running_out_of_memory_is_an_error(void **) {
    assert_fails_with(memory_guard(allocate_too_much, nullptr), "out of memory");
}

static int64_t shared_kib(void) {
    SCOPED_VECTOR Buffer rollup = {};
    assert_null(file_read_all("/proc/self/smaps_rollup", MIB, &rollup));
    return strtoll(strstr(buffer_as_string(&rollup), "Pss_Shmem:") + strlen("Pss_Shmem:"), nullptr,
                   10);
}

static void read_pages(Input *input, size_t start, size_t end) {
    for (const uint8_t *at = input->mapped.data + start; at < input->mapped.data + end;
         at += 4 * KIB) {
        assert_int_equal(*(const volatile uint8_t *)at, 0);
        input_revisit(input, at);
    }
}

static void released_pages_leave_our_memory_even_if_read_again(void **) {
    SCOPED_FD int fd = memfd_create("input", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, 16 * MIB), 0);
    SCOPED_FREE char *path = memory_printf("/proc/self/fd/%d", fd);
    SCOPED(input_deinit) Input input = {};
    assert_null(input_open(&input, path));
    read_pages(&input, 0, 16 * MIB);
    input_release(&input, 12 * MIB);
    assert_in_range(shared_kib(), 4 * 1024, 5 * 1024);
    read_pages(&input, 8 * MIB, 10 * MIB);
    read_pages(&input, 2 * MIB, 4 * MIB);
    assert_in_range(shared_kib(), 8 * 1024, 16 * 1024);
    input_release(&input, 12 * MIB);
    assert_in_range(shared_kib(), 4 * 1024, 5 * 1024);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(equal_strings_share_an_id),
        cmocka_unit_test(varints_round_trip_and_stop_at_the_end),
        cmocka_unit_test(foreign_text_is_made_safe),
        cmocka_unit_test(errors_gather_context_and_a_cure),
        cmocka_unit_test(released_pages_leave_our_memory_even_if_read_again),
        cmocka_unit_test(running_out_of_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
