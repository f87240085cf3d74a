#include "export/gmon.h"

#include <errno.h>
#include <sys/gmon_out.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/output.h"
#include "report/json_output.h"

// gprof counts addresses in units of two bytes, and loses hits in any narrower bucket.
// A gap of more buckets than fit in a record's header begins a new record.
enum { BUCKET_WIDTH = 2, GAP_LIMIT = 20 };

// Time in a bucket, whose number is `address`, or in the calls from one address to another.
typedef struct {
    uint32_t binary; // the first module with its build id
    bool is_arc;
    uint64_t address, callee;
    uint64_t weight;
} Hit;

typedef VECTOR(Hit) Hits;

typedef struct {
    const Profile *profile;
    const ExportOptions *options;
    const char *folder;
    Buffer bytes;
    size_t word_size;
    uint64_t carry;
} Writer;

static int compare_hits(const void *left, const void *right) {
    const Hit *a = left;
    const Hit *b = right;
    if (a->binary != b->binary || a->is_arc != b->is_arc)
        return COMPARE(pair_key(a->binary, a->is_arc), pair_key(b->binary, b->is_arc));
    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->callee, b->callee);
}

// By module: its Hit.binary, or 0 if it is no file.
static uint32_t *find_binaries(const Profile *profile) {
    uint32_t *binaries = NEW_ARRAY(uint32_t, profile->modules.count);
    SCOPED(map_deinit) Map first = {};
    for (uint32_t id = 1; id < profile->modules.count; id++) {
        const BuildId *build = &profile->modules.items[id].build_id;
        if (profile->modules.items[id].kind != MODULE_FILE)
            continue;
        uint64_t *known = map_at(&first, build->size ? hash_bytes(build->bytes, build->size) : id);
        binaries[id] = *known = *known ? *known : id;
    }
    return binaries;
}

static void add_hit(Hits *hits, Map *index, uint64_t key, Hit hit) {
    uint64_t *number = map_at(index, key);
    if (*number)
        hits->items[*number - 1].weight += hit.weight;
    else
        *number = VECTOR_PUSH(hits, hit) + 1;
}

static void collect(const Profile *profile, Hits *hits) {
    const StackNode *stacks = profile->stacks.items;
    const Frame *frames = profile->frames.items;
    SCOPED_FREE uint32_t *binaries = find_binaries(profile);
    SCOPED_FREE uint64_t *own = NEW_ARRAY(uint64_t, profile->stacks.count);
    SCOPED_FREE uint64_t *below = NEW_ARRAY(uint64_t, profile->stacks.count);
    SCOPED(map_deinit) Map index = {};
    VECTOR_FOR_EACH(sample, &profile->samples)
        own[sample->stack] += sample->weight;
    for (size_t stack = profile->stacks.count - 1; stack; stack--) {
        StackNode node = stacks[stack];
        const Frame *frame = &frames[node.frame];
        uint64_t total = own[stack] + below[stack];
        // As with gprof's own sampling, time in the kernel goes to the code that entered it.
        bool is_kernel = profile->modules.items[frame->module].kind == MODULE_KERNEL;
        (is_kernel ? own : below)[node.caller] += total;
        uint32_t binary = binaries[frame->module];
        if (!binary || !total)
            continue;
        if (own[stack])
            add_hit(hits, &index, node.frame,
                    (Hit){binary, false, frame->address / BUCKET_WIDTH, .weight = own[stack]});
        uint32_t caller = stacks[node.caller].frame;
        if (binaries[frames[caller].module] == binary)
            add_hit(hits, &index, pair_key(caller, node.frame),
                    (Hit){binary, true, frames[caller].address, frame->address, total});
    }
    VECTOR_SORT(hits, compare_hits);
}

static void put_address(Writer *writer, uint64_t address) {
    buffer_append(&writer->bytes, &address, writer->word_size);
}

// Takes what a bucket can hold out of each hit, and tells whether any is left.
static bool put_histogram(Writer *writer, Hit *first, Hit *end) {
    const Recording *recording = &writer->profile->recording;
    bool in_seconds = recording->unit == UNIT_NANOSECONDS && recording->interval <= SECOND / 10;
    Buffer *out = &writer->bytes;
    uint64_t buckets = end[-1].address - first->address + 1;
    buffer_u8(out, GMON_TAG_TIME_HIST);
    put_address(writer, first->address * BUCKET_WIDTH);
    put_address(writer, (first->address + buckets) * BUCKET_WIDTH);
    buffer_u32(out, buckets);
    buffer_u32(out, in_seconds ? (SECOND + recording->interval / 2) / recording->interval : 1);
    buffer_append(out, in_seconds ? "seconds\0\0\0\0\0\0\0\0s" : "samples\0\0\0\0\0\0\0\0s", 16);
    bool is_left = false;
    for (uint64_t bucket = 0, address = first->address; bucket < buckets; bucket++, address++) {
        uint64_t count = 0;
        for (; first < end && first->address == address; first++) {
            uint64_t taken = MIN(first->weight, UINT16_MAX - count);
            count += taken;
            first->weight -= taken;
            is_left |= first->weight > 0;
        }
        buffer_u16(out, count);
    }
    return is_left;
}

// A bucket that overflows is written again and again, so it gets a record to itself.
static bool share_record(const Hit *a, const Hit *b) {
    return b->address - a->address <= (MAX(a->weight, b->weight) > UINT16_MAX ? 0 : GAP_LIMIT);
}

// gprof adds up records that repeat, which is how counts get past 16 and 32 bits.
static void put_records(Writer *writer, Hit *first, Hit *end) {
    for (Hit *hit = first; hit < end; hit++)
        hit->weight = profile_intervals(writer->profile, hit->weight, &writer->carry);
    Hit nothing = {};
    if (first->is_arc) // gprof wants a histogram, if only an empty one
        put_histogram(writer, &nothing, &nothing + 1);
    while (first < end && !first->is_arc) {
        Hit *next = first + 1;
        while (next < end && !next->is_arc && share_record(&next[-1], next))
            next++;
        while (put_histogram(writer, first, next))
            continue;
        first = next;
    }
    for (; first < end; first++) {
        buffer_u8(&writer->bytes, GMON_TAG_CG_ARC);
        put_address(writer, first->address);
        put_address(writer, first->callee);
        buffer_u32(&writer->bytes, first->weight);
    }
}

static Error *save(const Writer *writer, const char *stem, const char *ending, Bytes contents) {
    SCOPED_FREE char *path = memory_printf("%s.%s", stem, ending);
    SCOPED(output_deinit) Output output = {};
    TRY(output_open(&output, path));
    fwrite(contents.data, 1, contents.size, output.stream);
    if (writer->options->keep_old && fflush(output.stream) == 0)
        TRY(output_publish(&output, OUTPUT_KEEP_OLD));
    return output_finish(&output);
}

static Error *save_description(const Writer *writer, const char *stem, const Module *module,
                               const Object *binary) {
    SCOPED(object_release_scoped)
    Object *debug =
        binary ? finder_find_debug_file(writer->options->finder, binary, false) : nullptr;
    json_object *description = json_new_record();
    json_put_text(description, "buildid", build_id_text(&module->build_id).text);
    json_put_text(description, "mainfile", module->path);
    json_put_text(description, "debugfile", debug ? debug->path : "");
    json_put_flag(description, "branch-record", false);
    if (writer->profile->recording.unit == UNIT_EVENTS)
        json_put_text(description, "libpfm-event", writer->profile->recording.event);
    SCOPED_FREE char *text = memory_printf(
        "%s\n", json_object_to_json_string_ext(description, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(description);
    return save(writer, stem, "json", (Bytes){(uint8_t *)text, strlen(text)});
}

// The link leads only to a binary that was found, and is the right build.
static Error *save_link(const Writer *writer, const char *stem, const Object *binary) {
    SCOPED_FREE char *path = memory_printf("%s.exe", stem);
    SCOPED_FREE char *target = binary ? finder_path_of(writer->options->finder, binary) : nullptr;
    if (target && ((unlink(path) != 0 && errno != ENOENT) || symlink(target, path) != 0))
        return error_system(errno, "cannot make the link %s", path);
    return nullptr;
}

static Error *save_binary(Writer *writer, Hit *first, Hit *end) {
    const Module *module = &writer->profile->modules.items[first->binary];
    SCOPED(object_release_scoped) Object *binary = nullptr;
    error_free(
        finder_find_binary(writer->options->finder, module->path, &module->build_id, &binary));
    bool is_64_bit = binary ? binary->is_64_bit : writer->profile->recording.arch != ARCH_I386;
    writer->word_size = is_64_bit ? 8 : 4;
    writer->bytes.count = 0;
    struct gmon_hdr header = {.version = {GMON_VERSION}};
    memcpy(header.cookie, GMON_MAGIC, sizeof header.cookie);
    buffer_append(&writer->bytes, &header, sizeof header);
    for (Hit *hit = first; module->by_offset && binary && hit < end; hit++) {
        uint64_t unit = hit->is_arc ? 1 : BUCKET_WIDTH;
        hit->address = object_address_at_offset(binary, hit->address * unit) / unit;
        hit->callee = object_address_at_offset(binary, hit->callee);
    }
    qsort(first, end - first, sizeof *first, compare_hits);
    put_records(writer, first, end);

    SCOPED_FREE char *stem =
        module->build_id.size
            ? memory_printf("%s/gmon.%s", writer->folder, build_id_text(&module->build_id).text)
            : memory_printf("%s/gmon.no-id-%u", writer->folder, first->binary);
    TRY(save_link(writer, stem, binary));
    TRY(save_description(writer, stem, module, binary));
    return save(writer, stem, "out", buffer_bytes(&writer->bytes));
}

Error *export_gmon(const Profile *profile, const ExportOptions *options, const char *folder) {
    if (profile_total_weight(profile) / profile->recording.interval > UINT32_MAX)
        return error_new("gmon files cannot count over 2^32 samples; export a part of the profile");
    SCOPED_VECTOR Hits hits = {};
    collect(profile, &hits);
    if (!hits.count && profile->samples.count && !profile->mappings.count)
        return error_new("gmon files hold addresses in binaries, and this profile has none; "
                         "callgrind and pprof take names alone");
    TRY(output_make_folder(folder));
    Writer writer = {profile, options, folder, .carry = profile->recording.interval / 2};
    Error *error = nullptr;
    for (size_t first = 0, end = 0; first < hits.count && !error; first = end) {
        while (end < hits.count && hits.items[end].binary == hits.items[first].binary)
            end++;
        error = save_binary(&writer, &hits.items[first], &hits.items[end]);
    }
    VECTOR_FREE(&writer.bytes);
    return error;
}
