#include "library/public_error.h"

const char *spoor_error_message(const spoor_error *error) {
    return error_message((const Error *)error);
}

int spoor_error_code(const spoor_error *error) {
    return error_code((const Error *)error);
}

void spoor_error_free(spoor_error *error) {
    error_free((Error *)error);
}
