// The parts of the perf and bpf sources that no machine at hand can show whole.
#include <bpf/btf.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/bpf/kernel_check.h"
#include "source/bpf/kernel_layout.h"
#include "source/bpf/record.h"
#include "source/perf/registers.h"
#include "source/perf/sampled_event.h"
#include "source/ring.h"
#include "support/check.h"

static void order_is_stable_and_stops_at_the_limit(void **) {
    SCOPED(order_deinit) OrderQueue queue = {};
    uint64_t seed = 1;
    for (uint64_t tag = 0; tag < 5000; tag++)
        order_push(&queue, next_random(&seed) % 100, nullptr, tag);
    OrderItem last = {};
    for (uint64_t limit = 9; limit < 100; limit += 10) {
        for (OrderItem item; order_pop(&queue, limit, &item); last = item) {
            assert_in_range(item.time, limit - 9, limit);
            assert_true(item.time > last.time || (item.time == last.time && item.tag >= last.tag));
        }
    }
    assert_int_equal(order_count(&queue), 0);
}

enum { RING_SIZE = 256, RING_COUNT = 3 };

typedef struct {
    alignas(8) uint8_t data[2 * RING_SIZE];
    uint64_t head, tail;
} FakeRing;

static void write_ring(FakeRing *ring, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++, ring->head += sizeof *words) {
        memcpy(ring->data + ring->head % RING_SIZE, &words[i], sizeof *words);
        memcpy(ring->data + ring->head % RING_SIZE + RING_SIZE, &words[i], sizeof *words);
    }
}

// Every word of a record after its header holds its time.
static void check_next(void *context, const Ring *ring, Bytes record) {
    uint64_t time = ++*(uint64_t *)context;
    for (size_t at = ring->layout ? sizeof time : 0; at < record.size; at += sizeof time)
        assert_memory_equal(record.data + at, &time, sizeof time);
}

static void rings_merge_by_time_across_their_ends(void **) {
    PerfLayout layout = {.sample_type = PERF_SAMPLE_TIME};
    FakeRing fakes[RING_COUNT] = {};
    SCOPED(ring_set_deinit) RingSet set = {};
    for (size_t i = 0; i < RING_COUNT; i++)
        VECTOR_PUSH(&set.rings, (Ring){i ? &layout : nullptr, 0, fakes[i].data, RING_SIZE,
                                       &fakes[i].head, &fakes[i].tail});
    uint64_t seed = 2;
    uint64_t seen = 0;
    for (uint64_t time = 1; time <= 3000; time++) {
        size_t index = next_random(&seed) % RING_COUNT;
        size_t count = 2 + next_random(&seed) % 5;
        uint64_t header = index ? PERF_RECORD_SAMPLE | (uint64_t)count * 8 << 48 : (count - 1) * 8;
        write_ring(&fakes[index], (uint64_t[]){header, time, time, time, time, time}, count);
        if (time % 3)
            continue;
        ring_set_catch_up(&set);
        assert_true(ring_set_consume(&set, time - 1, check_next, &seen));
        assert_int_equal(seen, time - 1);
    }
}

static void nothing_overtakes_a_record_that_is_being_written(void **) {
    FakeRing fakes[2] = {};
    SCOPED(ring_set_deinit) RingSet set = {};
    for (size_t i = 0; i < 2; i++)
        VECTOR_PUSH(&set.rings,
                    (Ring){nullptr, 0, fakes[i].data, RING_SIZE, &fakes[i].head, &fakes[i].tail});
    write_ring(&fakes[0], (uint64_t[]){8, 1, 8 | BPF_RINGBUF_BUSY_BIT, 2, 8, 3}, 6);
    write_ring(&fakes[1], (uint64_t[]){8, 4}, 2);
    uint64_t seen = 0;
    ring_set_catch_up(&set);
    assert_false(ring_set_consume(&set, 9, check_next, &seen));
    assert_int_equal(seen, 1);
    memcpy(fakes[0].data + 16, &(uint32_t){8}, sizeof(uint32_t));
    assert_true(ring_set_consume(&set, 9, check_next, &seen));
    assert_int_equal(seen, 4);
}

static void append_words(Buffer *record, const uint64_t *words, size_t count) {
    buffer_append(record, words, count * sizeof *words);
}
#define APPEND(record, ...)                                                                        \
    append_words(record, (uint64_t[]){__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__} / 8)

static void sample_with_every_field_from_an_nmi(void **) {
    struct perf_event_attr attr = {.type = PERF_TYPE_HARDWARE,
                                   .sample_type =
                                       (PERF_SAMPLE_STACK_USER * 2 - 1) | PERF_SAMPLE_IDENTIFIER,
                                   .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
                                   .sample_regs_user = perf_register_mask(ARCH_X86_64)};
    PerfLayout layout = perf_layout(&attr, ARCH_X86_64);
    const uint64_t none = UINT64_MAX;
    SCOPED_VECTOR Buffer record = {};
    APPEND(&record, PERF_RECORD_SAMPLE | (uint64_t)PERF_RECORD_MISC_KERNEL << 32);
    APPEND(&record, 77, 0xaa, 12 | UINT64_C(13) << 32, 1000, 0, 77, 78, 3, 250); // to the period
    APPEND(&record, 2, 0, 0, 0, 0);                                              // counters
    APPEND(&record, 5, PERF_CONTEXT_KERNEL, 0xaa, 0xbb, PERF_CONTEXT_USER, 0xcc);
    APPEND(&record, 4, 1, 0, 0, 0); // raw data, and one branch
    APPEND(&record, PERF_SAMPLE_REGS_ABI_64, 1, none, 2, 3, 4, 5, 6, 0x7000, 0xcc);
    APPEND(&record, 8, 9, 10, 11, none, none, none, none);
    APPEND(&record, 16, 0x1234, 0, 8); // the stack, half filled

    DecodedRecord decoded;
    assert_int_equal(perf_decode(&layout, buffer_bytes(&record), &decoded), DECODED_EVENT);
    const SampleEvent *sample = &decoded.event.sample;
    assert_int_equal(perf_record_time(&layout, buffer_bytes(&record)), 1000);
    assert_int_equal(perf_record_id(&layout, buffer_bytes(&record)), 77);
    assert_int_equal(decoded.event.tid, 13);
    assert_int_equal(sample->cpu, 3);
    assert_int_equal(sample->weight, 250);
    assert_int_equal(sample->kernel.count, 2);
    assert_int_equal(sample->registers->value[X86_64_RDX], 3);
    assert_int_equal(sample->registers->known, 0x1ffff & ~(1 << X86_64_RBX | 0xf << X86_64_R12));
    assert_int_equal(sample->stack.start, 0x7000);
    assert_int_equal(sample->stack.bytes.size, 8);
    assert_ptr_equal(sample->stack.bytes.data, record.items + record.count - 24);
    while (record.count--)
        assert_true(record.count < 4 ||
                    perf_decode(&layout, buffer_bytes(&record), &decoded) == DECODED_MALFORMED);
}

static void write_pmu(const char *folder, const char *pmu, const char *name, const char *text) {
    SCOPED_FREE char *parent = memory_printf("%s/%s", folder, pmu);
    SCOPED_FREE char *path = memory_printf("%s/%s", parent, name);
    if (!text) {
        unlink(path);
        rmdir(parent);
        return;
    }
    mkdir(parent, 0700);
    SCOPED_STREAM FILE *file = fopen(path, "w");
    fputs(text, file);
}

// A mock sysfs with two PMUs for cores, and others that are not.
static void find_pmus(SampledEvent *event, const char *big, const char *little,
                      const char *little_cpus) {
    const char *const files[][3] = {{big, "type", "4\n"},        {big, "cpus", "0-1,4\n"},
                                    {little, "type", "10\n"},    {little, "cpus", little_cpus},
                                    {"software", "type", "1\n"}, {"power", "cpumask", "0\n"}};
    char folder[] = "/tmp/spoor-pmus-XXXXXX";
    assert_non_null(mkdtemp(folder));
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_pmu(folder, files[i][0], files[i][1], files[i][2]);
    sampled_event_find_pmus(event, folder);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_pmu(folder, files[i][0], files[i][1], nullptr);
    rmdir(folder);
}

static void init_named(SampledEvent *event, const char *name) {
    assert_ok(sampled_event_init(event, &(SamplingOptions){.event = name, .frequency = 9}));
    event->pmu_of_cpu.count = 0; // this machine's
}

static void assert_aimed(const SampledEvent *event, uint32_t cpu, uint32_t type, uint64_t config) {
    struct perf_event_attr attr = event->attr;
    assert_true(sampled_event_aim(event, cpu, &attr));
    assert_int_equal(attr.type, type);
    assert_int_equal(attr.config, config);
}

static void each_cpu_of_a_hybrid_gets_its_own_pmu(void **) {
    SCOPED(sampled_event_deinit) SampledEvent generic;
    SCOPED(sampled_event_deinit) SampledEvent cache;
    SCOPED(sampled_event_deinit) SampledEvent raw;
    init_named(&generic, "instructions");
    init_named(&cache, "L1-dcache-load-misses");
    init_named(&raw, "r01c2:period=1000");
    find_pmus(&generic, "cpu_core", "cpu_atom", "2-3\n");
    find_pmus(&cache, "cpu_core", "cpu_atom", "2-3\n");
    find_pmus(&raw, "cpu_core", "cpu_atom", "2-3\n");
    for (uint32_t cpu = 0; cpu < 5; cpu++) {
        uint64_t pmu = cpu / 2 == 1 ? 10 : 4;
        assert_aimed(&generic, cpu, PERF_TYPE_HARDWARE, pmu << 32 | PERF_COUNT_HW_INSTRUCTIONS);
        assert_aimed(&cache, cpu, PERF_TYPE_HW_CACHE, pmu << 32 | 0x10000);
        assert_aimed(&raw, cpu, (uint32_t)pmu, 0x1c2);
        struct perf_event_attr side_band = perf_dummy_attr();
        assert_true(sampled_event_aim(&raw, cpu, &side_band));
        assert_int_equal(side_band.type, PERF_TYPE_SOFTWARE);
        assert_int_equal(side_band.config, PERF_COUNT_SW_DUMMY);
    }
}

static void an_event_of_one_kind_of_core_is_opened_only_there(void **) {
    for (uint32_t pmu = 4; pmu <= 10; pmu += 6) {
        SCOPED(sampled_event_deinit) SampledEvent event = {.attr = {pmu, .config = 0x1c2}};
        find_pmus(&event, "cpu_core", "cpu_atom", "2-3\n");
        for (uint32_t cpu = 0; cpu < 5; cpu++) {
            struct perf_event_attr attr = event.attr;
            assert_int_equal(sampled_event_aim(&event, cpu, &attr), (cpu / 2 == 1) == (pmu == 10));
            assert_int_equal(attr.type, pmu);
        }
    }
}

static void a_core_that_comes_online_gets_its_pmu(void **) {
    SCOPED(sampled_event_deinit) SampledEvent event;
    init_named(&event, "cycles");
    find_pmus(&event, "cpu_core", "cpu_atom", "\n");
    find_pmus(&event, "cpu_core", "cpu_atom", "7\n");
    assert_aimed(&event, 7, PERF_TYPE_HARDWARE, UINT64_C(10) << 32);
}

static void arm_pmus_are_left_to_the_kernel(void **) {
    SCOPED(sampled_event_deinit) SampledEvent event;
    init_named(&event, "cycles");
    find_pmus(&event, "armv8_cortex_a76", "armv8_cortex_a55", "2-3\n");
    for (uint32_t cpu = 0; cpu < 5; cpu++)
        assert_aimed(&event, cpu, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

static void events_go_by_perfs_names(void **) {
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config;
    } events[] = {
        {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {"cycles:pp", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
        {"instructions:u", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
        {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
        {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
        {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000},
        {"LLC-loads", PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_LL},
        {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
        {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
        {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
        {"r01c2", PERF_TYPE_RAW, 0x1c2},
    };
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        SCOPED(sampled_event_deinit) SampledEvent event;
        assert_ok(sampled_event_init(&event,
                                     &(SamplingOptions){.event = events[i].name, .frequency = 9}));
        assert_int_equal(event.attr.type, events[i].type);
        assert_int_equal(event.attr.config, events[i].config);
        assert_int_equal(event.attr.exclude_kernel, strstr(events[i].name, ":u") != nullptr);
        assert_int_equal(event.attr.precise_ip, strstr(events[i].name, ":pp") ? 2 : 0);
        assert_false(event.attr.exclude_user);
    }
}

static void kernels_that_can_freeze_are_refused(void **) {
    static const char *const unsafe[][3] = {
        {"5.19.17", "#1 SMP", ""},
        {"6.0.0", "#1 SMP", ""},
        {"6.1.35", "#1 SMP", ""},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", ""},
        {"6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16\n"},
        {"6.3.9-arch1-1", "#1 SMP", ""}};
    static const char *const safe[][3] = {
        {"5.15.0-91-generic", "#101-Ubuntu SMP", "Ubuntu 5.15.0-91.101-generic 5.15.131\n"},
        {"6.1.36", "#1 SMP", ""},
        {"6.1.300", "#1 SMP", ""},
        {"6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", ""},
        {"6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.79\n"},
        {"6.3.10", "#1 SMP", ""},
        {"6.12+bpo-amd64", "#1 SMP", ""}};
    for (size_t i = 0; i < COUNT_OF(unsafe); i++)
        assert_fails_with(bpf_check_kernel(unsafe[i][0], unsafe[i][1], unsafe[i][2]), "freeze");
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        assert_ok(bpf_check_kernel(safe[i][0], safe[i][1], safe[i][2]));
}

static int64_t libbpf_offset(const struct btf *btf, uint32_t id, const char *name) {
    const struct btf_type *type = btf__type_by_id(btf, id);
    for (uint32_t i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
        const char *own = btf__name_by_offset(btf, btf_members(type)[i].name_off);
        int64_t inner =
            *own ? -!!strcmp(own, name) : libbpf_offset(btf, btf_members(type)[i].type, name);
        if (inner >= 0)
            return inner + btf_member_bit_offset(type, i) / 8;
    }
    return -1;
}

static void kernel_layout_agrees_with_libbpf(void **) {
    struct btf *btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
    if (!btf) {
        print_message("this kernel has no BTF\n");
        skip();
    }
    KernelLayout layout = {};
    assert_ok(kernel_layout_read(&layout));
#define OFFSET(type, name)                                                                         \
    libbpf_offset(btf, btf__find_by_name_kind(btf, type, BTF_KIND_STRUCT), name)
    assert_int_equal(layout.task_tgid, OFFSET("task_struct", "tgid"));
    assert_int_equal(layout.mm_start_stack, OFFSET("mm_struct", "start_stack"));
    assert_int_equal(layout.pid_numbers, OFFSET("pid", "numbers"));
    assert_int_equal(layout.namespace_inode,
                     OFFSET("pid_namespace", "ns") + OFFSET("ns_common", "inum"));
    btf__free(btf);
}

static StackHint learn(StackHint hint, uint64_t start, uint32_t size, uint64_t top, StackEnd end) {
    StackRecord record = {.tid = 7, .stack_start = start, .stack_size = size};
    UnwindFrame frame = {.sp = top};
    stack_record_learn(&record, &(UnwindResult){&frame, 1, 1, end, .top = top}, MIB, &hint);
    return hint;
}

static void hints_follow_the_walks(void **) {
    const uint64_t base = 64 * MIB;
    StackHint hint = learn((StackHint){}, base, 8 * KIB, base + 4 * KIB, END_COMPLETE);
    assert_int_equal(hint.tid, 0); // the copy was about right
    hint = learn(hint, base, MIB, base + 4 * KIB, END_COMPLETE);
    assert_true(hint.tid == 7 && hint.top == base + 4 * KIB && !hint.window);
    hint = learn(hint, base - 2 * MIB, MIB, base - 2 * MIB + 20 * KIB, END_COMPLETE);
    assert_true(hint.top == base + 4 * KIB && hint.window == 40 * KIB); // a second stack
    hint = learn(hint, base - 2 * MIB, 40 * KIB, base - 2 * MIB + 40 * KIB, END_TRUNCATED);
    assert_int_equal(hint.window, 160 * KIB);
    hint = learn(hint, base - 2 * MIB, 160 * KIB, 2 * base, END_TRUNCATED);
    assert_int_equal(hint.window, 160 * KIB); // it went on to another stack
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_is_stable_and_stops_at_the_limit),
        cmocka_unit_test(rings_merge_by_time_across_their_ends),
        cmocka_unit_test(nothing_overtakes_a_record_that_is_being_written),
        cmocka_unit_test(sample_with_every_field_from_an_nmi),
        cmocka_unit_test(each_cpu_of_a_hybrid_gets_its_own_pmu),
        cmocka_unit_test(an_event_of_one_kind_of_core_is_opened_only_there),
        cmocka_unit_test(a_core_that_comes_online_gets_its_pmu),
        cmocka_unit_test(arm_pmus_are_left_to_the_kernel),
        cmocka_unit_test(events_go_by_perfs_names),
        cmocka_unit_test(kernels_that_can_freeze_are_refused),
        cmocka_unit_test(kernel_layout_agrees_with_libbpf),
        cmocka_unit_test(hints_follow_the_walks),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
