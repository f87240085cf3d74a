// Shares one recording among requests that each want the next so many seconds of it.
//
// The recording is cut wherever a window opens or closes, and each window adds up the pieces that
// lie within it. The sampling thread only cuts; the adding is done by whoever asked.
#pragma once

#include "record/session.h"

enum { MAX_WINDOWS = 8 };

// Since sampling began.
typedef struct {
    Health health;
    uint64_t windows; // that were opened
} WindowTotals;

typedef struct Windows Windows;

[[nodiscard]] Error *windows_create(Session *session, Windows **windows);
void windows_destroy(Windows *windows);
DEFINE_SCOPED(Windows, windows_destroy)

// Samples until the session ends or is interrupted, finishes it, and closes every window early.
[[nodiscard]] Error *windows_run(Windows *windows);

// These are for any other thread. The first blocks for `duration`; it fails at once with EBUSY
// past MAX_WINDOWS, and with ESHUTDOWN once sampling has ended.
[[nodiscard]] Error *windows_collect(Windows *windows, uint64_t duration, Profile **profile);
WindowTotals windows_totals(Windows *windows);
