#include "source/pprof_tables.h"

#include "base/buffer.h"

constexpr size_t TABLES_LIMIT = 2048 * MIB;

enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5, EXPANSION_LIMIT = 64 };

bool pprof_next_field(Cursor *cursor, PprofField *field) {
    if (!cursor_left(cursor))
        return false;
    uint64_t key = cursor_uleb(cursor);
    *field = (PprofField){key >> 3, (key & 7) == WIRE_BYTES};
    if ((key & 7) == WIRE_VARINT || field->is_bytes)
        field->value = cursor_uleb(cursor);
    else if ((key & 7) == WIRE_64_BITS || (key & 7) == WIRE_32_BITS)
        cursor_skip(cursor, (key & 7) == WIRE_64_BITS ? 8 : 4);
    else
        cursor_fail(cursor);
    if (field->is_bytes)
        field->bytes = cursor_bytes(cursor, field->value);
    if (!field->number)
        cursor_fail(cursor);
    return !cursor->failed;
}

static void *allocate(void *context, size_t size) {
    PprofStore *store = context;
    if (size > store->left)
        return nullptr;
    store->left -= size;
    return arena_allocate(&store->arena, size);
}

static void release([[maybe_unused]] void *context, [[maybe_unused]] void *block) {
}

void *pprof_unpack(PprofStore *store, const ProtobufCMessageDescriptor *type, Bytes message) {
    return protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, release, store},
                                     message.size, message.data);
}

Error *pprof_tables_init(PprofTables *tables, Bytes file) {
    *tables = (PprofTables){};
    SCOPED_VECTOR Buffer rest = {};
    PprofField field;
    for (Cursor cursor = cursor_over(file); pprof_next_field(&cursor, &field);) {
        if (field.number != PPROF_SAMPLE_FIELD)
            buffer_append(&rest, file.data + tables->whole_size,
                          cursor_offset(&cursor) - tables->whole_size);
        tables->whole_size = cursor_offset(&cursor);
    }
    tables->store.left = MIN(MIB + rest.count * EXPANSION_LIMIT, TABLES_LIMIT);
    const Pprof__Profile *profile = tables->profile =
        pprof_unpack(&tables->store, &pprof__profile__descriptor, buffer_bytes(&rest));
    if (!profile)
        return error_new("its pprof tables are malformed, or need over %zu MiB",
                         TABLES_LIMIT / MIB);
    for (size_t index = 0; index < profile->n_mapping; index++)
        map_put_pointer(&tables->mappings, profile->mapping[index]->id, profile->mapping[index]);
    for (size_t index = 0; index < profile->n_location; index++)
        map_put_pointer(&tables->locations, profile->location[index]->id, profile->location[index]);
    for (size_t index = 0; index < profile->n_function; index++)
        map_put_pointer(&tables->functions, profile->function[index]->id, profile->function[index]);
    return nullptr;
}

void pprof_tables_deinit(PprofTables *tables) {
    arena_deinit(&tables->store.arena);
    map_deinit(&tables->mappings);
    map_deinit(&tables->locations);
    map_deinit(&tables->functions);
}
