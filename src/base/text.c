#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistr.h>

static bool is_printable(ucs4_t code) {
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return !control && !layout;
}

void text_append_clean(Buffer *out, const char *text, const char *also) {
    const uint8_t *at = (const uint8_t *)text;
    const uint8_t *clean = at;
    while (*at) {
        ucs4_t code = *at;
        int length = code < 0x80 ? 1 : u8_strmbtouc(&code, at);
        if (length > 0 && is_printable(code) && !(*also && strchr(also, *at))) {
            at += length;
            continue;
        }
        char escape[8];
        snprintf(escape, sizeof escape, "\\x%02x", *at);
        buffer_append(out, clean, (size_t)(at - clean));
        buffer_text(out, escape);
        clean = ++at;
    }
    buffer_append(out, clean, (size_t)(at - clean));
}

char *text_clean(const char *text) {
    Buffer out = {};
    text_append_clean(&out, text, "");
    return buffer_as_string(&out);
}

ShortText text_of_count(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    ShortText result = {""};
    char *out = result.text;
    for (int index = 0; index < length; index++) {
        if (index && (length - index) % 3 == 0)
            *out++ = ',';
        *out++ = digits[index];
    }
    return result;
}

// Three significant digits, and none after the point for a whole number of the smallest unit.
static ShortText scaled(double value, const char *const units[4]) {
    size_t unit = 0;
    for (; value >= 999.5 && unit < 3; unit++)
        value /= 1000;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    ShortText result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

ShortText text_of_duration(uint64_t duration) {
    return scaled((double)duration, (const char *const[]){duration ? "ns" : "s", "us", "ms", "s"});
}

ShortText text_of_size(uint64_t bytes) {
    return scaled((double)bytes, (const char *const[]){"B", "kB", "MB", "GB"});
}
