// Finds the function that a person means.
#pragma once

#include "profile/profile.h"

// Gives a flag for each function, to be freed. The name may lack its parameters, template
// arguments and outer namespaces, and then stands for all its overloads. The error suggests names.
[[nodiscard]] Error *function_search(const Profile *profile, const char *wanted, bool **chosen);
