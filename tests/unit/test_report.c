#include "base/clock.h"
#include "report/diff.h"
#include "report/function_name.h"
#include "report/summary.h"
#include "report/time_bound.h"
#include "support/check.h"

static void names_lose_their_types_and_keep_their_meaning(void **) {
    static const char *const cases[][2] = {
        {"main", "main"},
        {"a::B<int, c<d> >::run(int (*)(char)) const &", "a::B<>::run"},
        {"std::map<a, b> ns::make<a, b>(a&&)", "ns::make<>"},
        {"(anonymous namespace)::Lexer::next[abi:cxx11]()", "Lexer::next"},
        {"a::operator<(a const&) const", "a::operator<"},
        {"std::ostream& std::operator<< <char>(std::ostream&, char)", "std::operator<< <>"},
        {"F<int>::operator()(int) const", "F<>::operator()"},
        {"P<int>::operator->() const", "P<>::operator->"},
        {"P<int>::operator bool() const", "P<>::operator bool"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"f<&a::operator>, (1>2)>()", "f<>"},
        {"f(int)::{lambda(int)#1}::operator()(int) const", "f::{lambda#1}::operator()"},
        {"void f<int>(int) requires (C<int>)&&(D<int>)::{lambda()#1}::operator()() const",
         "f<>::{lambda#1}::operator()"},
        {"non-virtual thunk to A::f()", "non-virtual thunk to A::f"},
        {"g(int) [clone .cold]", "g [clone .cold]"},
        {"<alloc::vec::Vec<T,A> as core::ops::Drop>::drop",
         "<alloc::vec::Vec<> as core::ops::Drop>::drop"},
        {"net/http.(*conn).serve", "net/http.(*conn).serve"},
        {"py::<module>:/a b/c.py", "py::<module>:/a b/c.py"},
        {"odd<(", "odd<("},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        SCOPED_VECTOR Buffer simple = {};
        function_name_simplify(&simple, cases[index][0], "<>");
        assert_string_equal(buffer_as_string(&simple), cases[index][1]);
    }
}

static uint64_t clock_of(const char *text) {
    TimeBound bound;
    assert_true(time_bound_parse_clock(text, &bound));
    return bound.value;
}

static void dates_are_local_unless_they_have_a_zone(void **) {
    assert_int_equal(clock_of("1970-01-02T00:00:01.5Z"), 86401500 * MILLISECOND);
    assert_int_equal(clock_of("2025-01-10 13:00"), clock_of("2025-01-10T12:00Z"));
    assert_int_equal(clock_of("2025-07-10 14:00"), clock_of("2025-07-10T07:00:00-05:00"));
    assert_int_equal(clock_of("2025-07-10"), clock_of("2025-07-09T22:00+0000"));
    static const char *const bad[] = {"", "12", "25:00", "2025-02-30", "2025-01-10 13", "12:00x"};
    for (size_t index = 0; index < COUNT_OF(bad); index++)
        assert_false(time_bound_parse_clock(bad[index], &(TimeBound){}));
}

// In minutes from the start of a recording that begins at 23:50.
static void assert_range(uint64_t length, const char *since, const char *until, uint64_t from,
                         uint64_t to) {
    const uint64_t minute = 60 * SECOND, start = 1000 * minute;
    Recording recording = {.start_time = start,
                           .start_clock = clock_of("2025-01-10 23:50"),
                           .duration = length * minute};
    TimeBound bounds[2];
    assert_true(time_bound_parse_clock(since, &bounds[0]));
    assert_true(time_bound_parse_clock(until, &bounds[1]));
    TimeRange range;
    assert_ok(time_range_resolve(&recording, bounds[0], bounds[1], &range));
    assert_int_equal(range.since, start + from * minute);
    assert_int_equal(range.until, start + to * minute);
}

static void a_time_of_day_falls_on_the_day_of_the_recording(void **) {
    assert_range(30, "23:55", "00:05", 5, 15);
    assert_range(30, "00:05", "00:30", 15, 40);
    assert_range(30, "23:40", "23:51", (uint64_t)-10, 1);
    assert_range(24 * 60 + 30, "00:15", "00:25", 24 * 60 + 25, 24 * 60 + 35);
}

static void a_summary_of_many_equal_processes_shows_a_screenful(void **) {
    SCOPED_PROFILE Profile *profile = profile_create();
    for (int32_t pid = 1; pid <= 50; pid++) {
        SCOPED_FREE char *name = memory_printf("job%02d", pid);
        uint32_t process = profile_add_process(profile, (Process){pid, .name = name});
        uint32_t thread = profile_add_thread(profile, (Thread){process, pid, name});
        profile_add_sample(profile, (Sample){.weight = 100, .thread = thread});
    }
    SCOPED_FREE char *text = nullptr;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    summary_print(out, profile);
    fclose(out);
    assert_non_null(strstr(text, "job20"));
    assert_null(strstr(text, "job30"));
}

// Two functions, each with one row that sums its samples, as pprof has them.
static Profile *summed_profile(uint64_t first, uint64_t second) {
    Profile *profile = profile_create();
    profile_describe(profile, &(Recording){.interval = MILLISECOND, .duration = SECOND});
    for (uint64_t address = 1; address <= 2; address++) {
        uint32_t frame = profile_intern_frame(profile, (Frame){address});
        profile_add_sample(profile, (Sample){.weight = address == 1 ? first : second,
                                             .stack = profile_intern_stack(profile, 0, frame)});
    }
    profile_complete_names(profile);
    return profile;
}

static void summed_samples_are_not_taken_for_noisy_ones(void **) {
    SCOPED_PROFILE Profile *old = summed_profile(SECOND, SECOND);
    SCOPED_PROFILE Profile *new = summed_profile(SECOND / 2, 3 * SECOND / 2);
    SCOPED(diff_deinit) Diff diff = {};
    assert_ok(diff_init(&diff, old, new, false));
    assert_fails_with(diff_find_regression(&diff, 5), "0x2 (+25.0%)");
}

int main(void) {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_types_and_keep_their_meaning),
        cmocka_unit_test(dates_are_local_unless_they_have_a_zone),
        cmocka_unit_test(a_time_of_day_falls_on_the_day_of_the_recording),
        cmocka_unit_test(a_summary_of_many_equal_processes_shows_a_screenful),
        cmocka_unit_test(summed_samples_are_not_taken_for_noisy_ones),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
