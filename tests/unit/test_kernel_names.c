#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "support/check.h"
#include "symbols/kernel_lookup.h"
#include "symbols/kernel_names.h"

typedef struct {
    char name[640];
    uint32_t line;
    uint64_t start;
} Answer;

static void keep_answer(void *context, [[maybe_unused]] size_t query, const NamedCall *chain,
                        size_t depth) {
    Answer *answer = context;
    snprintf(answer->name, sizeof answer->name, "%s", chain[depth - 1].name);
    answer->line = chain[depth - 1].line;
    answer->start = chain[depth - 1].start;
}

static Answer ask(NameSource *names, uint64_t address, uint64_t time) {
    Answer answer = {};
    names->ops->resolve(names, &(NameQuery){address, time}, 1, keep_answer, &answer);
    return answer;
}

static NameSource *names_for(KernelIdentity kernel, const char *sysroot) {
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    assert_ok(finder_create(&(FinderOptions){.sysroot = sysroot}, &finder));
    return kernel_names_create(&kernel, finder);
}

static void parse(Kallsyms *list, const char *text) {
    Buffer copy = {};
    buffer_text(&copy, text);
    kallsyms_parse(list, &copy);
}

static const char *listed(const Kallsyms *list, uint64_t address) {
    KernelSymbol symbol;
    return kallsyms_find(list, address, &symbol) ? symbol.name : "";
}

// Skips the test where the addresses are hidden.
static void read_live_list(Kallsyms *list) {
    Buffer text = {};
    error_free(file_read_all("/proc/kallsyms", 512 * MIB, &text));
    kallsyms_parse(list, &text);
    if (!list->functions.count) {
        kallsyms_deinit(list);
        print_message("the kernel hides its addresses\n");
        skip();
    }
}

static void functions_end_where_their_owner_does(void **) {
    SCOPED(kallsyms_deinit) Kallsyms list = {};
    parse(&list, "ffffffff81000000 T best\n"
                 "ffffffff81000000 t alias\n"
                 "ffffffff81008000 T _etext\n"
                 "ffffffff82000000 D data\n"
                 "ffffffffc0102000 t later\t[one]\n"
                 "ffffffffc0100000 t earlier\t[one]\n"
                 "ffffffffc0900000 t other\t[two]\n"
                 "ffffffffc0a00000 t cut_sho");
    assert_string_equal(listed(&list, 0xffffffff81007fff), "best");
    assert_string_equal(listed(&list, 0xffffffff81008001), "");
    assert_string_equal(listed(&list, 0xffffffff82000000), "");
    assert_string_equal(listed(&list, 0xffffffffc0101fff), "earlier");
    assert_string_equal(listed(&list, 0xffffffffc0102010), "later");
    assert_string_equal(listed(&list, 0xffffffffc0500000), "");
    assert_string_equal(listed(&list, 0xffffffffc0a00000), "");

    parse(&list, "0000000000000000 T hidden\n");
    assert_string_equal(listed(&list, 0), "");
}

static void the_kernel_s_own_answers_equal_its_list(void **) {
    Kallsyms list = {};
    read_live_list(&list);
    KernelLookup *lookup = kernel_lookup_create();
    if (!lookup) {
        kallsyms_deinit(&list);
        print_message("BPF programs cannot be loaded\n");
        skip();
    }
    uint64_t end = kallsyms_address_of(&list, "_etext");
    size_t compared = 0;
    for (uint64_t at = kallsyms_address_of(&list, "_stext"); at < end; at += 4099) {
        KernelSymbol asked;
        KernelSymbol read;
        if (!kallsyms_find(&list, at, &read))
            continue;
        assert_true(kernel_lookup_find(lookup, at, &asked));
        assert_string_equal(asked.name, read.name);
        assert_int_equal(asked.start, read.start);
        compared++;
    }
    assert_true(compared > 100);
    kernel_lookup_destroy(lookup);
    kallsyms_deinit(&list);
}

static void another_boot_is_lined_up_and_another_build_is_not_named(void **) {
    Kallsyms list = {};
    read_live_list(&list);
    uint64_t shift = 6 * MIB;
    uint64_t function = kallsyms_address_of(&list, "vfs_read") + shift;
    KernelIdentity kernel = {.build_id = kernel_build_id(),
                             .anchor = "_stext",
                             .anchor_address = kallsyms_address_of(&list, "_stext") + shift};
    kallsyms_deinit(&list);
    SCOPED(name_source_release_scoped) NameSource *same_build = names_for(kernel, nullptr);
    Answer answer = ask(same_build, function + 1, 0);
    assert_string_equal(answer.name, "vfs_read");
    assert_int_equal(answer.start, function);

    kernel.build_id.bytes[0] ^= 1;
    SCOPED(name_source_release_scoped) NameSource *other_build = names_for(kernel, nullptr);
    answer = ask(other_build, function, 0);
    assert_string_equal(answer.name, "[kernel]");
}

static void kernels_without_a_random_address_are_recognised(void **) {
    // x86-64; aarch64 in Linux 5.10, 6.1 and 6.12; and with 39 and 47 address bits
    static const uint64_t fixed[] = {0xffffffff81000000, 0xffff800010010000, 0xffff800008010000,
                                     0xffff800080010000, 0xffffffc008010000, 0xffffc00080010000};
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        assert_true(kernel_is_at_fixed_address(fixed[i]));
        assert_false(kernel_is_at_fixed_address(fixed[i] + 2 * MIB));
    }
    assert_false(kernel_is_at_fixed_address(0xffffb31208010000));
    assert_false(kernel_is_at_fixed_address(0xffffffff90000000));
}

static void programs_that_come_and_go_are_named_by_time(void **) {
    SCOPED(name_source_release_scoped) NameSource *names = names_for((KernelIdentity){}, nullptr);
    kernel_names_add(names, 0x1000, 0x100, 10, "first");
    Answer answer = ask(names, 0x1050, 15);
    assert_string_equal(answer.name, "first");
    kernel_names_add(names, 0x1040, 0x100, 20, "second");
    const char *expected[] = {"[kernel]", "first", "second"};
    for (size_t step = 0; step < COUNT_OF(expected); step++) {
        answer = ask(names, 0x1050, 5 + 10 * step);
        assert_string_equal(answer.name, expected[step]);
    }
}

// This program stands in for a vmlinux: it too is loaded at a random address.
static void a_matching_vmlinux_gives_lines(void **) {
    SCOPED(object_release_scoped) Object *self = nullptr;
    assert_ok(object_open(nullptr, "/proc/self/exe", &self));
    char folder[] = "/tmp/spoor-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    SCOPED_FREE char *path = memory_printf("%s/vmlinux", folder);
    FILE *copy = fopen(path, "w");
    assert_non_null(copy);
    fwrite(self->image.data, 1, self->image.size, copy);
    fclose(copy);

    KernelIdentity kernel = {.build_id = self->build_id,
                             .anchor = "kernel_build_id",
                             .anchor_address = (uintptr_t)kernel_build_id};
    SCOPED(name_source_release_scoped) NameSource *names = names_for(kernel, folder);
    Answer answer = ask(names, (uintptr_t)kernel_names_add + 1, 0);
    unlink(path);
    rmdir(folder);
    assert_string_equal(answer.name, "kernel_names_add");
    assert_int_equal(answer.start, (uintptr_t)kernel_names_add);
    assert_true(answer.line > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_end_where_their_owner_does),
        cmocka_unit_test(the_kernel_s_own_answers_equal_its_list),
        cmocka_unit_test(another_boot_is_lined_up_and_another_build_is_not_named),
        cmocka_unit_test(kernels_without_a_random_address_are_recognised),
        cmocka_unit_test(programs_that_come_and_go_are_named_by_time),
        cmocka_unit_test(a_matching_vmlinux_gives_lines),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
