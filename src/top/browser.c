#include "top/browser.h"

#include "base/file.h"
#include "report/pivot.h"
#include "report/totals.h"

static void bookmark_deinit(Bookmark *bookmark) {
    free(TAKE(bookmark->name));
    free(TAKE(bookmark->module));
}

static Bookmark bookmark_of(const BrowserRow *row) {
    return (Bookmark){memory_copy_string(row->name), memory_copy_string(row->module), row->section};
}

static bool bookmark_matches(const Bookmark *bookmark, const BrowserRow *row) {
    return bookmark->name && !strcmp(bookmark->name, row->name) &&
           !strcmp(bookmark->module, row->module);
}

void browser_deinit(Browser *browser) {
    profile_destroy(browser->profile);
    VECTOR_FOR_EACH(bookmark, &browser->opened)
        bookmark_deinit(bookmark);
    VECTOR_FREE(&browser->opened);
    VECTOR_FREE(&browser->rows);
    bookmark_deinit(&browser->followed);
}

static BrowserRow row_of(const Profile *profile, RowSection section, CallLabel label) {
    const Module *module = call_label_module(profile, label);
    return (BrowserRow){section, label, call_label_name(profile, label),
                        module ? path_base_name(module->path) : ""};
}

static int compare_names(const void *left, const void *right) {
    return strcmp(((const BrowserRow *)left)->name, ((const BrowserRow *)right)->name);
}

static void list_functions(Browser *browser) {
    SCOPED_VECTOR Totals totals = totals_ranked(
        browser->profile, BY_FUNCTION, browser->order == SORT_TOTAL ? ORDER_TOTAL : ORDER_SELF);
    VECTOR_FOR_EACH(total, &totals) {
        if (!total->key)
            continue;
        BrowserRow row =
            row_of(browser->profile, SECTION_LIST, (CallLabel){total->key, CALL_FUNCTION});
        row.self = total->self.weight;
        row.total = total->total.weight;
        VECTOR_PUSH(&browser->rows, row);
    }
    if (browser->order == SORT_NAME)
        VECTOR_SORT(&browser->rows, compare_names);
}

static void list_children(Browser *browser, const CallTree *tree, uint32_t parent,
                          RowSection section) {
    const CallNode *nodes = tree->nodes.items;
    for (uint32_t child = nodes[parent].first_child; child; child = nodes[child].next_sibling) {
        BrowserRow row = row_of(browser->profile, section, nodes[child].label);
        row.self = nodes[child].self;
        row.total = nodes[child].total;
        VECTOR_PUSH(&browser->rows, row);
    }
}

static void list_neighbours(Browser *browser, const Bookmark *opened) {
    const Profile *profile = browser->profile;
    SCOPED_FREE bool *chosen = NEW_ARRAY(bool, profile->names.functions.count);
    for (uint32_t function = 1; function < profile->names.functions.count; function++) {
        BrowserRow row = row_of(profile, SECTION_OPENED, (CallLabel){function, CALL_FUNCTION});
        chosen[function] = bookmark_matches(opened, &row);
    }
    SCOPED(call_tree_deinit) CallTree tree;
    SCOPED(call_tree_deinit) CallTree callers;
    SCOPED(call_tree_deinit) CallTree callees;
    call_tree_init(&tree, profile, RECURSION_FOLDED);
    pivot_callers(&callers, &tree, chosen, 1, 2);
    pivot_callees(&callees, &tree, chosen);
    list_children(browser, &callers, callers.nodes.items[0].first_child, SECTION_CALLERS);
    list_children(browser, &callers, 0, SECTION_OPENED);
    list_children(browser, &callees, callees.nodes.items[0].first_child, SECTION_CALLEES);
}

static void list_rows(Browser *browser) {
    browser->rows.count = 0;
    if (!browser->profile)
        return;
    if (browser->opened.count)
        list_neighbours(browser, &VECTOR_LAST(&browser->opened));
    else
        list_functions(browser);
    for (size_t index = 0; index < browser->rows.count; index++) {
        const BrowserRow *row = &browser->rows.items[index];
        if (row->section == browser->followed.section && bookmark_matches(&browser->followed, row))
            browser->cursor = index;
    }
    browser->cursor = MIN(browser->cursor, MAX(browser->rows.count, 1) - 1);
}

void browser_show(Browser *browser, Profile *profile) {
    profile_destroy(browser->profile);
    browser->profile = profile;
    list_rows(browser);
}

static void follow(Browser *browser, Bookmark bookmark) {
    bookmark_deinit(&browser->followed);
    browser->followed = bookmark;
}

void browser_move(Browser *browser, ptrdiff_t rows) {
    if (!browser->rows.count)
        return;
    ptrdiff_t cursor = (ptrdiff_t)browser->cursor + rows;
    browser->cursor = MIN((size_t)MAX(cursor, 0), browser->rows.count - 1);
    // At the head of the list a person wants whatever is hottest.
    bool at_head = !browser->cursor && !browser->opened.count;
    follow(browser, at_head ? (Bookmark){} : bookmark_of(&browser->rows.items[browser->cursor]));
}

void browser_open(Browser *browser) {
    const BrowserRow *row = browser->rows.count ? &browser->rows.items[browser->cursor] : nullptr;
    if (!row || row->label.kind != CALL_FUNCTION || row->section == SECTION_OPENED)
        return;
    VECTOR_PUSH(&browser->opened, bookmark_of(row));
    follow(browser, bookmark_of(row));
    browser->followed.section = SECTION_OPENED;
    list_rows(browser);
}

void browser_back(Browser *browser) {
    if (!browser->opened.count)
        return;
    follow(browser, browser->opened.items[--browser->opened.count]);
    list_rows(browser);
}

void browser_next_order(Browser *browser) {
    browser->order = (browser->order + 1) % SORT_COUNT;
    if (browser->opened.count)
        return;
    follow(browser, (Bookmark){});
    browser->cursor = 0;
    list_rows(browser);
}
