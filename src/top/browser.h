// What the live view shows, and how a person moves through it. It knows nothing of terminals.
#pragma once

#include "report/call_tree.h"

typedef enum { SORT_SELF, SORT_TOTAL, SORT_NAME, SORT_COUNT } SortOrder;
typedef enum { SECTION_LIST, SECTION_CALLERS, SECTION_OPENED, SECTION_CALLEES } RowSection;

typedef struct {
    RowSection section;
    CallLabel label;
    const char *name, *module; // raw text
    uint64_t self, total;
} BrowserRow;

// A function by name, since its number changes from one profile to the next.
typedef struct {
    char *name, *module;
    RowSection section;
} Bookmark;

typedef struct {
    Profile *profile; // null at first
    SortOrder order;
    VECTOR(Bookmark) opened; // the last one is shown with its callers and callees
    VECTOR(BrowserRow) rows;
    size_t cursor;
    Bookmark followed; // what the cursor stays on as rows move; none until a person moves it
} Browser;

void browser_deinit(Browser *browser);
// Takes the profile over.
void browser_show(Browser *browser, Profile *profile);

void browser_move(Browser *browser, ptrdiff_t rows);
void browser_open(Browser *browser);
void browser_back(Browser *browser);
void browser_next_order(Browser *browser);
