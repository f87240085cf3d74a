#include <string.h>

#include "unwind/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    volatile size_t sink = 0;
    GoTable table;
    GoFunction function;
    if (!go_table_parse((Bytes){data, size}, &table))
        return 0;
    for (uint64_t address = table.text_start; address - table.text_start < 64; address += 7) {
        int32_t value = 0;
        if (!go_function_at(&table, address, &function))
            continue;
        go_value_at(&table, &function, go_function_values(&function, 2), address, &value);
        go_value_at(&table, &function, function.file_values, address, &value);
        sink += strlen(function.name) + strlen(go_file_name(&table, &function, value)) +
                go_function_data(&table, &function, 3);
    }
    (void)sink;
    return 0;
}
