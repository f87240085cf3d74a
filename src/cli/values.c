// The parsers of option values.
#include <strings.h>

#include "base/vector.h"
#include "cli/command.h"

typedef struct {
    const char *suffix;
    double factor;
} Unit;

// A decimal number and one of the units, whose list ends with a null suffix; else -1.
static double read_quantity(const char *text, const Unit *units) {
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);
    for (; digits && end == text + digits && units->suffix; units++) {
        if (strcasecmp(end, units->suffix) == 0 && number * units->factor < 0x1p62)
            return number * units->factor;
    }
    return -1;
}

Error *parse_flag([[maybe_unused]] const char *text, void *target) {
    *(bool *)target = true;
    return nullptr;
}

Error *parse_text(const char *text, void *target) {
    *(const char **)target = text;
    return nullptr;
}

Error *parse_texts(const char *text, void *target) {
    VECTOR_PUSH((StringVector *)target, text);
    return nullptr;
}

Error *parse_count(const char *text, void *target) {
    double count = read_quantity(text, (const Unit[]){{"", 1}, {}});
    if (count < 1 || count > INT32_MAX || strchr(text, '.'))
        return error_new("\"%s\" is not a whole number from 1 to %d", text, INT32_MAX);
    *(uint32_t *)target = (uint32_t)count;
    return nullptr;
}

Error *parse_percent(const char *text, void *target) {
    double percent = read_quantity(text, (const Unit[]){{"", 1}, {"%", 1}, {}});
    if (percent < 0)
        return error_new("\"%s\" is not a percentage such as 5 or 0.5", text);
    *(double *)target = percent;
    return nullptr;
}

Error *parse_duration(const char *text, void *target) {
    static const Unit units[] = {{"", 1e9},     {"us", 1e3},    {"ms", 1e6},
                                 {"s", 1e9},    {"m", 60e9},    {"min", 60e9},
                                 {"h", 3600e9}, {"d", 86400e9}, {}};
    double duration = read_quantity(text, units);
    if (duration < 1)
        return error_new("\"%s\" is not a duration such as 2.5, 500ms, 10m or 1h", text);
    *(uint64_t *)target = (uint64_t)duration;
    return nullptr;
}

Error *parse_size(const char *text, void *target) {
    static const Unit units[] = {
        {"", 1},     {"B", 1},        {"K", 0x1p10}, {"KB", 1e3}, {"KiB", 0x1p10}, {"M", 0x1p20},
        {"MB", 1e6}, {"MiB", 0x1p20}, {"G", 0x1p30}, {"GB", 1e9}, {"GiB", 0x1p30}, {"T", 0x1p40},
        {}};
    double size = read_quantity(text, units);
    if (size < 1)
        return error_new("\"%s\" is not a size such as 65536, 512K, 20M or 1G", text);
    *(size_t *)target = (size_t)size;
    return nullptr;
}

Error *parse_pid_operand(char **operands, pid_t *pid) {
    if (!operands[0] || operands[1])
        return error_new("give one process id");
    return error_context(parse_count(operands[0], pid), "the process id");
}
