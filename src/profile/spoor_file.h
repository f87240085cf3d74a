// The .spoor file, whose format is in docs/file-format.md.
#pragma once

#include "base/file.h"
#include "base/input.h"
#include "profile/profile.h"

bool spoor_file_recognize(Bytes start);
// Fills an empty profile. A file that was cut short gives what is whole, and a note.
[[nodiscard]] Error *spoor_file_read(Input *input, Profile *profile);
[[nodiscard]] Error *spoor_file_write(const Profile *profile, int fd);
