// The HTTP endpoint: /debug/pprof/profile and /metrics.
#pragma once

#include "serve/listener.h"
#include "serve/token.h"
#include "serve/windows.h"

typedef struct Server Server;

// Answers on threads of its own, and takes over the socket. With no `token` it lets everyone in.
[[nodiscard]] Error *server_create(Listener *listener, const Token *token, Windows *windows,
                                   Server **server);
// Gives the answers under way a moment to go out. No window may still be open.
void server_destroy(Server *server);
DEFINE_SCOPED(Server, server_destroy)
