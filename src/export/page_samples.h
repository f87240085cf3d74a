// Fills the viewer's page from one profile, or from two that are compared. The page gets only
// what some sample refers to.
#pragma once

#include "export/page_payload.h"
#include "report/diff.h"

// `files` receives the source files that sampled lines are in, as Calls name them.
void page_put_profile(Payload *payload, const Profile *profile, U32Vector *files);
void page_put_comparison(Payload *payload, const Diff *diff);
