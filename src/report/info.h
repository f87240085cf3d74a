// What a profile is of, how it was taken, and how healthy it is.
#pragma once

#include "report/screen.h"

// Lists only the busiest processes, threads and files unless `everything` is set.
void info_print(const Screen *screen, const Profile *profile, bool everything);
void info_print_json(FILE *out, const Profile *profile);
