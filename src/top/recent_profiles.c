#include "top/recent_profiles.h"

#include "profile/merge.h"

void recent_profiles_deinit(RecentProfiles *recent) {
    VECTOR_FOR_EACH(part, &recent->parts)
        profile_destroy(*part);
    VECTOR_FREE(&recent->parts);
}

void recent_profiles_add(RecentProfiles *recent, Profile *part) {
    VECTOR_PUSH(&recent->parts, part);
    if (recent->parts.count <= recent->limit)
        return;
    Profile **parts = recent->parts.items;
    profile_destroy(parts[0]);
    memmove(parts, parts + 1, --recent->parts.count * sizeof *parts);
}

Error *recent_profiles_sum(const RecentProfiles *recent, Profile **sum) {
    SCOPED(merger_deinit) Merger merger;
    merger_init(&merger);
    VECTOR_FOR_EACH(part, &recent->parts)
        TRY(merger_add(&merger, *part));
    *sum = TAKE(merger.profile);
    return nullptr;
}
