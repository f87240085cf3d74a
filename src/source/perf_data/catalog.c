#include "source/perf_data/catalog.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/text.h"

enum { MAX_EVENTS = 4096, UPDATE_OF_NAME = 2, ATTR_SIZE_OFFSET = 4 };

void catalog_deinit(Catalog *catalog) {
    VECTOR_FREE(&catalog->events);
    map_deinit(&catalog->event_of_id);
    map_deinit(&catalog->build_ids);
    strings_deinit(&catalog->text);
}

static Error *add_event(Catalog *catalog, Bytes attr, Bytes ids) {
    if (attr.size < PERF_ATTR_SIZE_VER0)
        return error_new("the description of an event is damaged");
    if (catalog->events.count == MAX_EVENTS)
        return error_new("it has more than the limit of %d events", MAX_EVENTS);
    CatalogEvent event = {};
    memcpy(&event.attr, attr.data, MIN(attr.size, sizeof event.attr));
    event.layout = perf_layout(&event.attr, catalog->recording.arch);
    uint64_t number = VECTOR_PUSH(&catalog->events, event) + 1;
    for (Cursor cursor = cursor_over(ids); cursor_left(&cursor);)
        *map_at(&catalog->event_of_id, cursor_u64(&cursor)) = number;
    return nullptr;
}

static const char *keep_text(Catalog *catalog, Bytes bytes) {
    const char *text = (const char *)bytes.data;
    size_t length = text ? strnlen(text, bytes.size) : 0;
    return strings_text(&catalog->text, strings_intern_text(&catalog->text, text, length));
}

static const char *read_string(Catalog *catalog, Cursor *cursor) {
    return keep_text(catalog, cursor_bytes(cursor, cursor_u32(cursor)));
}

void catalog_add_build_id(Catalog *catalog, const char *path, BuildId id) {
    BuildId *kept = arena_allocate(&catalog->text.storage, sizeof *kept);
    *kept = id;
    map_put_pointer(&catalog->build_ids, strings_intern(&catalog->text, path), kept);
}

const BuildId *catalog_build_id(Catalog *catalog, const char *path) {
    return map_get_pointer(&catalog->build_ids, strings_intern(&catalog->text, path));
}

static void read_build_id(Catalog *catalog, Cursor *cursor) {
    PerfBuildIdRecord record;
    cursor_copy(cursor, &record, sizeof record);
    const char *path = keep_text(catalog, cursor_bytes(cursor, record.header.size - sizeof record));
    unsigned mode = record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    size_t size = record.header.misc & PERF_MISC_BUILD_ID_SIZE ? record.id_size : sizeof record.id;
    if (!cursor->failed && size <= sizeof record.id && mode <= PERF_RECORD_MISC_USER)
        catalog_add_build_id(catalog, path, build_id_of((Bytes){record.id, size}));
}

static void read_event_names(Catalog *catalog, Cursor *cursor) {
    uint32_t count = cursor_u32(cursor);
    uint32_t attr_size = cursor_u32(cursor);
    for (size_t index = 0; index < MIN(count, catalog->events.count); index++) {
        cursor_skip(cursor, attr_size);
        uint32_t id_count = cursor_u32(cursor);
        catalog->events.items[index].name = read_string(catalog, cursor);
        cursor_array(cursor, id_count, sizeof(uint64_t));
    }
}

static void read_feature(Catalog *catalog, uint64_t feature, Cursor *cursor) {
    Recording *recording = &catalog->recording;
    switch (feature) {
    case PERF_FEATURE_BUILD_ID:
        while (cursor_left(cursor))
            read_build_id(catalog, cursor);
        break;
    case PERF_FEATURE_HOSTNAME:
        recording->host = read_string(catalog, cursor);
        break;
    case PERF_FEATURE_OSRELEASE:
        recording->kernel_release = read_string(catalog, cursor);
        break;
    case PERF_FEATURE_ARCH:
        recording->arch = arch_of_name(read_string(catalog, cursor));
        VECTOR_FOR_EACH(event, &catalog->events)
            event->layout.machine = recording->arch;
        break;
    case PERF_FEATURE_CPUDESC:
        recording->cpu_model = read_string(catalog, cursor);
        break;
    case PERF_FEATURE_EVENT_DESC:
        read_event_names(catalog, cursor);
        break;
    case PERF_FEATURE_DIR_FORMAT:
        catalog->is_folder = true;
        break;
    case PERF_FEATURE_CLOCK_DATA:
        cursor_skip(cursor, 2 * sizeof(uint32_t));
        recording->start_clock = cursor_u64(cursor);
        recording->start_time = cursor_u64(cursor);
        break;
    default:
        break;
    }
}

static Bytes read_section(Bytes file, Cursor *cursor) {
    uint64_t offset = cursor_u64(cursor);
    return bytes_slice(file, offset, cursor_u64(cursor));
}

Error *catalog_read_file(Catalog *catalog, Bytes file, PerfSection *data, bool *is_whole) {
    PerfFileHeader header;
    Cursor cursor = cursor_over(file);
    cursor_copy(&cursor, &header, sizeof header);
    Cursor attrs = cursor_over(bytes_slice(file, header.attrs.offset, header.attrs.size));
    if (!cursor_left(&attrs) || header.data.offset > file.size)
        return error_new("its header is cut short or damaged");
    size_t id_bytes = 0;
    while (cursor_left(&attrs)) {
        Bytes attr = cursor_bytes(&attrs, header.attr_size - sizeof(PerfSection));
        Bytes ids = read_section(file, &attrs);
        id_bytes += ids.size;
        TRY(add_event(catalog, id_bytes <= file.size ? attr : (Bytes){}, ids));
    }

    // perf writes the data's size, and the features, only as it finishes.
    uint64_t room = file.size - header.data.offset;
    *is_whole = header.data.size && header.data.size <= room;
    *data = (PerfSection){header.data.offset, *is_whole ? header.data.size : room};
    cursor_seek(&cursor, data->offset + data->size);
    for (uint64_t feature = 0; feature < 64 * COUNT_OF(header.features); feature++) {
        if (!(header.features[feature / 64] >> feature % 64 & 1))
            continue;
        Cursor contents = cursor_over(read_section(file, &cursor));
        if (cursor_left(&contents))
            read_feature(catalog, feature, &contents);
    }
    return nullptr;
}

Error *catalog_read_record(Catalog *catalog, Bytes record) {
    Cursor cursor = cursor_over(record);
    struct perf_event_header header;
    cursor_copy(&cursor, &header, sizeof header);
    if (header.type == PERF_TOOL_ATTR) {
        Cursor size = cursor;
        cursor_skip(&size, ATTR_SIZE_OFFSET);
        Bytes attr = cursor_bytes(&cursor, cursor_u32(&size));
        return add_event(catalog, attr, cursor_bytes(&cursor, cursor_left(&cursor)));
    }
    if (header.type == PERF_TOOL_BUILD_ID) {
        cursor_seek(&cursor, 0);
        read_build_id(catalog, &cursor);
    } else if (header.type == PERF_TOOL_FEATURE) {
        uint64_t feature = cursor_u64(&cursor);
        read_feature(catalog, feature, &cursor);
    } else if (header.type == PERF_TOOL_EVENT_UPDATE && cursor_u64(&cursor) == UPDATE_OF_NAME) {
        uint64_t number = map_get(&catalog->event_of_id, cursor_u64(&cursor));
        if (number)
            catalog->events.items[number - 1].name =
                keep_text(catalog, cursor_bytes(&cursor, cursor_left(&cursor)));
    }
    return nullptr;
}

static bool is_software(const CatalogEvent *event, uint64_t config) {
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_clock(const CatalogEvent *event) {
    return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

static bool takes_samples(const CatalogEvent *event) {
    return event->attr.sample_period && !is_software(event, PERF_COUNT_SW_DUMMY);
}

// Without what only says how it was counted: "cpu_core/cycles/P", "cycles:u" and
// "cycles/period=1/" are all "cycles", so that both kinds of a hybrid CPU's cores count.
static const char *plain_name(Catalog *catalog, const CatalogEvent *event) {
    const char *name = event->name;
    if (text_starts_with(name, "cpu") && name[strcspn(name, "/-")] == '/')
        name = strchr(name, '/') + 1;
    size_t length = strcspn(name, event->attr.type == PERF_TYPE_TRACEPOINT ? "/" : "/:");
    return keep_text(catalog, (Bytes){(const uint8_t *)name, length});
}

Error *catalog_choose(Catalog *catalog, const char *name) {
    SCOPED_VECTOR Buffer known = {};
    const CatalogEvent *first = nullptr;
    VECTOR_FOR_EACH(event, &catalog->events) {
        if (!event->name || !*event->name)
            event->name = is_clock(event) ? "cpu-clock"
                                          : arena_printf(&catalog->text.storage, "event-%u-%#llx",
                                                         event->attr.type, event->attr.config);
        if (!takes_samples(event))
            continue;
        buffer_text(&known, known.count ? ", " : "");
        buffer_text(&known, event->name);
        const char *plain = plain_name(catalog, event);
        // Only a hybrid CPU's twins go together: "cycles:u" and "cycles:k" are two choices.
        if (first)
            event->chosen = plain == plain_name(catalog, first) && plain != event->name &&
                            text_starts_with(event->name, "cpu_") && (!name || !strchr(name, '/'));
        else
            event->chosen = !name || !strcmp(name, event->name) || !strcmp(name, plain);
        first = !first && event->chosen ? event : first;
    }
    if (!known.count)
        return error_new("it has no event that takes samples; record with `perf record`");
    if (!first)
        return error_new("it has no event \"%s\"; give -e one of: %s", name,
                         buffer_as_string(&known));

    Recording *recording = &catalog->recording;
    recording->event = plain_name(catalog, first);
    recording->unit = is_clock(first) ? UNIT_NANOSECONDS : UNIT_EVENTS;
    // The kernel turns a clock's frequency into a fixed period, and keeps tuning any other's.
    recording->interval = !first->attr.freq ? first->attr.sample_period
                          : is_clock(first) ? SECOND / first->attr.sample_freq
                                            : 0;
    VECTOR_FOR_EACH(event, &catalog->events) {
        if (event->chosen && recording->interval)
            event->layout.weight = recording->interval;
    }
    return nullptr;
}
