// Every kind of profile that spoor reads, and then what the reading commands do with it.
#include "loading.h"
#include "profile/merge.h"
#include "report/diff_view.h"
#include "report/filter.h"
#include "report/info.h"
#include "report/table_view.h"
#include "report/tree_view.h"

static void use_profile(Profile *profile, [[maybe_unused]] Finder *finder) {
    SCOPED_STREAM FILE *nowhere = fopen("/dev/null", "we");
    Screen screen = screen_of(nowhere);
    info_print(&screen, profile, false);
    table_print(&screen, profile, &(TableOptions){.limit = 3});
    tree_view_print(&screen, profile, &(TreeOptions){TREE_INVERTED, .threshold = 10});

    SCOPED(merger_deinit) Merger merger;
    merger_init(&merger);
    error_free(merger_add(&merger, profile));
    error_free(merger_add(&merger, profile));
    SCOPED_FREE char *why_empty = nullptr;
    error_free(filter_apply(&(Filter){.hide_kernel = true}, &merger.profile, &why_empty));

    SCOPED(diff_deinit) Diff diff = {};
    SCOPED(error_free_scoped) Error *refusal = diff_init(&diff, profile, merger.profile, false);
    if (!refusal)
        diff_view_print(&screen, &diff, &(DiffViewOptions){.limit = 3});
}
