// One kernel record, after the attributes that say how to read it.
#include "base/cursor.h"
#include "base/map.h"
#include "source/perf/decode.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Cursor cursor = cursor_over((Bytes){data, size});
    struct perf_event_attr attr = {.sample_id_all = true, .build_id = true};
    attr.sample_type = cursor_u32(&cursor);
    attr.read_format = cursor_u8(&cursor);
    attr.branch_sample_type = (uint64_t)cursor_u8(&cursor) << 16;
    attr.sample_regs_user = cursor_u64(&cursor);
    PerfLayout layout = perf_layout(&attr, cursor_u8(&cursor) % ARCH_COUNT);
    Bytes record = cursor_bytes(&cursor, cursor_left(&cursor));
    perf_record_time(&layout, record);
    perf_record_id(&layout, record);
    DecodedRecord decoded;
    if (perf_decode(&layout, record, &decoded) != DECODED_EVENT ||
        decoded.event.kind != EVENT_SAMPLE)
        return 0;
    const SampleEvent *sample = &decoded.event.sample;
    hash_bytes(sample->kernel.addresses, sample->kernel.count * sizeof(uint64_t));
    hash_bytes(sample->user.addresses, sample->user.count * sizeof(uint64_t));
    hash_bytes(sample->stack.bytes.data, sample->stack.bytes.size);
    return 0;
}
