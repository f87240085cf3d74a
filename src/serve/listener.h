// The socket that the server listens on.
#pragma once

#include "base/error.h"

typedef struct {
    int socket;
    char *url;
} Listener;

// `address` is HOST:PORT, [HOST]:PORT or :PORT, the last on 127.0.0.1. Port 0 takes a free one.
[[nodiscard]] Error *listener_open(Listener *listener, const char *address);
void listener_deinit(Listener *listener);
