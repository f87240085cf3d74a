#include "support/check.h"

#include <string.h>

void assert_ok(Error *error) {
    if (error)
        fail_msg("%s", error_message(error));
}

void assert_fails_with(Error *error, const char *part_of_message) {
    if (!error)
        fail_msg("succeeded, but should fail with \"%s\"", part_of_message);
    else if (!strstr(error_message(error), part_of_message))
        fail_msg("\"%s\" lacks \"%s\"", error_message(error), part_of_message);
    error_free(error);
}

uint64_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    return (*seed ^ *seed >> 32) * 0xd6e8feb86659fd93 >> 1;
}
