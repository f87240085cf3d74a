// cmocka, and checks for the project's error convention.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

// Both consume the error.
void assert_ok(Error *error);
void assert_fails_with(Error *error, const char *part_of_message);

// A seeded generator for property tests.
uint64_t next_random(uint64_t *seed);
