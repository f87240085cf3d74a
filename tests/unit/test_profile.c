#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "profile/merge.h"
#include "profile/spoor_file.h"
#include "profile/turns.h"
#include "support/check.h"

static uint32_t pick(uint64_t *seed, size_t count) {
    return (uint32_t)(next_random(seed) % count);
}

// Of any size, as the encodings have a case for each.
static uint64_t any_number(uint64_t *seed) {
    return next_random(seed) << 1 >> pick(seed, 64);
}

static const char *any_text(uint64_t *seed, Profile *profile) {
    return arena_printf(&profile->text.storage, "t;\n\xff%u", pick(seed, 50));
}

static void add_frame(uint64_t *seed, Profile *profile) {
    Names *names = &profile->names;
    Frame frame = {any_number(seed), 1 + pick(seed, profile->modules.count - 1), pick(seed, 2)};
    Call calls[3];
    for (size_t level = 0; level < COUNT_OF(calls); level++) {
        Function function = {strings_intern(&names->text, any_text(seed, profile)),
                             strings_intern(&names->text, any_text(seed, profile)), frame.module, 0,
                             pick(seed, 100)};
        calls[level] = (Call){names_intern_function(names, function),
                              pick(seed, strings_count(&names->text)), (uint32_t)any_number(seed)};
    }
    names_set_frame(names, profile_intern_frame(profile, frame), calls, 1 + pick(seed, 3));
}

static Profile *random_profile(uint64_t seed, size_t samples) {
    Profile *profile = profile_create();
    profile_describe(profile,
                     &(Recording){"perf", "cpu-clock", .host = any_text(&seed, profile),
                                  .interval = MILLISECOND, .start_time = SECOND,
                                  .start_clock = SECOND * pick(&seed, 100), .duration = SECOND});
    profile->health.lost = pick(&seed, 9);
    profile_add_note(profile, any_text(&seed, profile), 2);
    for (int32_t index = 0; index < 5; index++) {
        BuildId id = build_id_of((Bytes){(const uint8_t *)&seed, (size_t)index});
        uint32_t module =
            profile_add_module(profile, (Module){any_text(&seed, profile), id, MODULE_FILE});
        names_set_origin(&profile->names, module, any_text(&seed, profile));
        uint32_t process =
            profile_add_process(profile, (Process){index, -1, any_number(&seed),
                                                   any_text(&seed, profile), "/c", "a b"});
        profile_add_thread(profile, (Thread){process, 7 - index, any_text(&seed, profile)});
        VECTOR_PUSH(&profile->mappings,
                    (Mapping){process, module, any_number(&seed), any_number(&seed),
                              any_number(&seed), any_number(&seed), any_number(&seed)});
    }
    for (int index = 0; index < 40; index++)
        add_frame(&seed, profile);
    for (size_t index = 0; index < samples; index++) {
        uint32_t stack = pick(&seed, profile->stacks.count);
        for (uint32_t depth = pick(&seed, 3); depth > 0; depth--)
            stack =
                profile_intern_stack(profile, stack, 1 + pick(&seed, profile->frames.count - 1));
        profile_add_sample(profile,
                           (Sample){any_number(&seed) / MICROSECOND * MICROSECOND,
                                    pick(&seed, 2) ? MILLISECOND : any_number(&seed) >> 22,
                                    1 + pick(&seed, 5), stack, (uint16_t)pick(&seed, 3),
                                    (uint8_t)pick(&seed, STATE_COUNT),
                                    (uint8_t)pick(&seed, END_COUNT), (uint8_t)pick(&seed, 4)});
    }
    return profile;
}

static void append_stack(const Profile *profile, uint32_t stack, Buffer *out) {
    for (; stack; stack = profile->stacks.items[stack].caller) {
        uint32_t frame = profile->stacks.items[stack].frame;
        buffer_u64(out, profile->frames.items[frame].address);
        buffer_string(out, profile->modules.items[profile->frames.items[frame].module].path);
        size_t depth;
        const Call *calls = profile_calls(profile, frame, &depth);
        for (const Call *call = calls; call < calls + depth; call++) {
            buffer_string(out, names_function(&profile->names, call->function));
            buffer_string(out, names_text(&profile->names, call->file));
            buffer_u32(out, call->line);
        }
    }
}

// All that a sample means, free of row numbers and its time.
static uint64_t meaning(const Profile *profile, size_t index) {
    const Sample *sample = &profile->samples.items[index];
    const Process *process = profile_process_of(profile, sample);
    SCOPED_VECTOR Buffer out = {};
    uint64_t numbers[] = {sample->weight,
                          sample->cpu,
                          sample->state,
                          sample->end,
                          sample->flags,
                          (uint64_t)process->pid,
                          (uint64_t)profile->threads.items[sample->thread].tid};
    buffer_append(&out, numbers, sizeof numbers);
    buffer_string(&out, process->name);
    buffer_string(&out, process->arguments);
    buffer_string(&out, profile->threads.items[sample->thread].name);
    append_stack(profile, sample->stack, &out);
    return hash_bytes(out.items, out.count);
}

static void write_to_buffer(const Profile *profile, Buffer *file) {
    SCOPED_FD int fd = memfd_create("profile", 0);
    assert_ok(spoor_file_write(profile, fd));
    lseek(fd, 0, SEEK_SET);
    assert_ok(fd_read_all(fd, SIZE_MAX - 1, file));
}

static Error *read_bytes(Bytes bytes, Profile *profile) {
    SCOPED(input_deinit) Input input;
    input_init_bytes(&input, "test", bytes);
    return spoor_file_read(&input, profile);
}

static void check_round_trip(uint64_t seed, size_t samples) {
    SCOPED_PROFILE Profile *written = random_profile(seed, samples);
    SCOPED_PROFILE Profile *read = profile_create();
    SCOPED_VECTOR Buffer file = {};
    write_to_buffer(written, &file);
    assert_ok(read_bytes(buffer_bytes(&file), read));
    assert_memory_equal(&read->health, &written->health, sizeof(Health));
    assert_memory_equal(read->mappings.items, written->mappings.items, 5 * sizeof(Mapping));
    assert_int_equal(read->recording.start_clock, written->recording.start_clock);
    assert_int_equal(read->notes.count, 1);
    assert_string_equal(names_origin(&read->names, 3), names_origin(&written->names, 3));
    for (size_t index = 0; index < samples; index += 1 + samples / 2000) {
        assert_int_equal(meaning(read, index), meaning(written, index));
        assert_int_equal(read->samples.items[index].time, written->samples.items[index].time);
    }
}

static void a_file_gives_back_its_profile(void **) {
    for (uint64_t seed = 0; seed < 30; seed++)
        check_round_trip(seed, seed * seed);
    check_round_trip(99, 300000); // several chunks
}

static Call call_at(const Profile *profile, uint32_t frame, uint64_t time) {
    Turn latest = {.call = *profile_calls(profile, frame, &(size_t){0})};
    VECTOR_FOR_EACH(turn, &profile->names.turns) {
        if (turn->frame == frame && turn->since >= latest.since && turn->since <= time / 1000)
            latest = *turn;
    }
    return latest.call;
}

static void samples_are_named_by_the_turns_of_their_times(void **) {
    uint64_t seed = 7;
    SCOPED_PROFILE Profile *written = random_profile(seed, 2000);
    for (uint32_t index = 0; index < 200; index++) {
        const Sample *sample = &written->samples.items[index * 10];
        uint32_t frame = 1 + (uint32_t)(next_random(&seed) % (written->frames.count - 1));
        VECTOR_PUSH(&written->names.turns,
                    (Turn){sample->time / 1000, frame, {.function = 1, .line = 1000000 + index}});
    }
    SCOPED_VECTOR Buffer file = {};
    write_to_buffer(written, &file);
    SCOPED_PROFILE Profile *read = profile_create();
    assert_ok(read_bytes(buffer_bytes(&file), read));
    assert_int_equal(read->names.turns.count, 0);
    size_t turned = 0;
    for (size_t index = 0; index < written->samples.count; index++) {
        const Sample *sample = &written->samples.items[index];
        StackNode got = {.caller = read->samples.items[index].stack};
        for (StackNode node = {.caller = sample->stack}; node.caller;) {
            node = written->stacks.items[node.caller];
            got = read->stacks.items[got.caller];
            Call expected = call_at(written, node.frame, sample->time);
            assert_memory_equal(profile_calls(read, got.frame, &(size_t){0}), &expected,
                                sizeof(Call));
            turned += expected.line >= 1000000;
        }
        assert_int_equal(got.caller, 0);
    }
    assert_true(turned > 500);
}

static void stacks_past_the_limit_of_turns_are_marked_and_counted(void **) {
    enum { DEPTH = 1000, SAMPLES = 18000 };
    SCOPED_PROFILE Profile *profile = random_profile(1, 0);
    uint32_t frame = profile_intern_frame(profile, (Frame){1, 1});
    profile_complete_names(profile);
    uint32_t stack = 0;
    for (int depth = 0; depth < DEPTH; depth++)
        stack = profile_intern_stack(profile, stack, frame);
    VECTOR_PUSH(&profile->names.turns, (Turn){1, frame, {.function = 1}});
    for (uint64_t index = 0; index < SAMPLES; index++)
        profile_add_sample(profile, (Sample){index % 2 * 1000, 1, 1, stack, .end = END_COMPLETE});
    profile_apply_turns(profile);
    size_t cut = 0;
    VECTOR_FOR_EACH(sample, &profile->samples) {
        assert_int_equal(sample->end, sample->stack ? END_COMPLETE : END_TRUNCATED);
        cut += !sample->stack;
    }
    assert_in_range(cut, 1, SAMPLES / 10);
    assert_int_equal(profile->health.ends[END_TRUNCATED], cut);
    assert_int_equal(profile->health.ends[END_COMPLETE], SAMPLES - cut);
    assert_int_equal(VECTOR_LAST(&profile->notes).count, cut);
}

static void a_profile_that_compresses_to_nothing_still_opens(void **) {
    SCOPED_PROFILE Profile *written = random_profile(1, 0);
    for (int index = 0; index < 600000; index++)
        profile_add_sample(written, (Sample){.weight = 1, .thread = 1});
    SCOPED_VECTOR Buffer file = {};
    write_to_buffer(written, &file);
    SCOPED_PROFILE Profile *read = profile_create();
    assert_ok(read_bytes(buffer_bytes(&file), read));
    assert_int_equal(read->samples.count, 600000);
}

static void weights_whose_sum_would_wrap_around_are_refused(void **) {
    SCOPED_PROFILE Profile *written = random_profile(1, 0);
    for (int index = 0; index < 4; index++)
        profile_add_sample(written, (Sample){.weight = TOTAL_WEIGHT_LIMIT, .thread = 1});
    SCOPED_VECTOR Buffer file = {};
    write_to_buffer(written, &file);
    SCOPED_PROFILE Profile *read = profile_create();
    error_free(read_bytes(buffer_bytes(&file), read));
    assert_int_equal(read->samples.count, 1);
}

static void a_cut_or_a_flipped_bit_is_never_silent(void **) {
    SCOPED_PROFILE Profile *written = random_profile(5, 60);
    SCOPED_VECTOR Buffer file = {};
    write_to_buffer(written, &file);
    for (size_t at = 0; at < 2 * file.count; at += 7) {
        SCOPED_PROFILE Profile *read = profile_create();
        bool flip = at >= file.count;
        file.items[at % file.count] ^= flip;
        SCOPED(error_free_scoped)
        Error *error = read_bytes((Bytes){file.items, flip ? file.count : at}, read);
        file.items[at % file.count] ^= flip;
        if (!error && read->notes.count == written->notes.count)
            assert_true(flip && meaning(read, 59) == meaning(written, 59));
    }
}

static void equal_stacks_share_a_node_and_others_do_not(void **) {
    SCOPED_PROFILE Profile *profile = profile_create();
    SCOPED(map_deinit) Map node_of_digits = {};
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        uint64_t digits = 0;
        uint32_t node = 0;
        for (uint32_t depth = 1 + pick(&seed, 7); depth > 0; depth--) {
            uint32_t frame = 1 + pick(&seed, 4);
            digits = digits * 10 + frame;
            node = profile_intern_stack(profile, node, frame);
            uint64_t *known = map_at(&node_of_digits, digits);
            assert_true(!*known || *known == node);
            *known = node;
        }
    }
    assert_int_equal(profile->stacks.count - 1, node_of_digits.count);
}

static void merging_keeps_what_every_sample_means(void **) {
    SCOPED(merger_deinit) Merger merger = {};
    merger_init(&merger);
    SCOPED_VECTOR U64Vector expected = {};
    for (uint64_t seed = 0; seed < 12; seed++) {
        SCOPED_PROFILE Profile *part = random_profile(seed % 9, 200);
        assert_ok(merger_add(&merger, part));
        for (size_t index = 0; index < part->samples.count; index++)
            VECTOR_PUSH(&expected, meaning(part, index));
    }
    assert_int_equal(merger.profile->health.samples, expected.count);
    for (size_t index = 0; index < expected.count; index++)
        assert_int_equal(meaning(merger.profile, index), expected.items[index]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_gives_back_its_profile),
        cmocka_unit_test(samples_are_named_by_the_turns_of_their_times),
        cmocka_unit_test(stacks_past_the_limit_of_turns_are_marked_and_counted),
        cmocka_unit_test(a_profile_that_compresses_to_nothing_still_opens),
        cmocka_unit_test(weights_whose_sum_would_wrap_around_are_refused),
        cmocka_unit_test(a_cut_or_a_flipped_bit_is_never_silent),
        cmocka_unit_test(equal_stacks_share_a_node_and_others_do_not),
        cmocka_unit_test(merging_keeps_what_every_sample_means),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
