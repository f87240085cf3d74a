#include "object/build_id.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    for (size_t alignment = 4; alignment <= 8; alignment += 4) {
        BuildId id = build_id_of(build_id_in_notes((Bytes){data, size}, alignment));
        BuildId parsed = build_id_parse(build_id_text(&id).text);
        if (!build_id_equal(&id, &parsed))
            __builtin_trap();
    }
    return 0;
}
