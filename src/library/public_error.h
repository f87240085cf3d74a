// A spoor_error is an Error under its public name.
#pragma once

#include <spoor/spoor.h>

#include "base/memory.h"

static inline spoor_error *public_error(Error *error) {
    return (spoor_error *)error;
}
