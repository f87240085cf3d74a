// Fills a profile's names from a name source.
#pragma once

#include "object/finder.h"
#include "profile/profile.h"
#include "symbols/name_source.h"

// Some frames of one module that want names.
typedef struct {
    uint32_t module;
    const char *path;   // the module's; it outlives the request
    NameSource *source; // retained; null where there is only a problem to report
    char *problem;
    U32Vector frames;
    VECTOR(NameQuery) queries;
    bool only_better;  // the frames have names already, which give way only to more
    bool is_for_turns; // the answers hold only from the queries' times on
} NameRequest;

void name_request_deinit(NameRequest *request);
void name_request_add(NameRequest *request, uint32_t frame, NameQuery query);
// Slow. It touches nothing of the profile but `names`.
void name_request_answer(const NameRequest *request, Names *names);

// Names the frames of a finished profile that have none, from any file whose build id matches.
void name_from_files(Profile *profile, Finder *finder);
