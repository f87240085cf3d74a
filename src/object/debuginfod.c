#include "object/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/late_library.h"
#include "base/text.h"

constexpr uint64_t DEFAULT_TIME_LIMIT = 120 * SECOND;
constexpr uint64_t SILENCE_LIMIT = 30 * SECOND;
constexpr uint64_t REFRESH = 250 * MILLISECOND;

#define CLIENT(function) LATE(DEBUGINFOD_SONAME, debuginfod_##function)

typedef struct {
    const char *label;
    uint64_t deadline, last_growth, next_report;
    long received;
    bool reported, expired;
} Download;

static char *cache_folder(void) {
    const char *chosen = environment_value(DEBUGINFOD_CACHE_PATH_ENV_VAR);
    const char *home = environment_value("HOME");
    if (chosen)
        return memory_copy_string(chosen);
    SCOPED_FREE char *older = home ? memory_printf("%s/.debuginfod_client_cache", home) : nullptr;
    if (older && access(older, F_OK) == 0)
        return TAKE(older);
    return environment_cache_path("debuginfod_client");
}

char *debuginfod_cache_path(const BuildId *id, DebuginfodKind kind) {
    SCOPED_FREE char *folder = cache_folder();
    return folder ? memory_printf("%s/%s/%s", folder, build_id_text(id).text,
                                  kind == DEBUGINFOD_BINARY ? "executable" : "debuginfo")
                  : nullptr;
}

Error *debuginfod_check(void) {
    if (!environment_value(DEBUGINFOD_URLS_ENV_VAR))
        return error_new("--debuginfod has no server to ask; name one in DEBUGINFOD_URLS");
    return error_context(late_library_check(DEBUGINFOD_SONAME, "libdebuginfod1"), "--debuginfod");
}

// Returns non-zero to give up.
static int on_progress(debuginfod_client *client, long received, long total) {
    Download *download = CLIENT(get_user_data)(client);
    // Until a server answers, the library counts its own rounds in place of bytes.
    if (!CLIENT(get_url)(client))
        received = 0;
    uint64_t now = clock_now();
    if (received != download->received)
        download->last_growth = now;
    download->received = received;
    if (now >= download->next_report) {
        fprintf(stderr, "\rspoor: downloading for %.30s: %s", download->label,
                text_of_size((uint64_t)MAX(received, 0)).text);
        if (total > 0)
            fprintf(stderr, " of %s", text_of_size((uint64_t)total).text);
        fputs("\033[K", stderr);
        download->next_report = now + REFRESH;
        download->reported = true;
    }
    download->expired = now > download->deadline || now > download->last_growth + SILENCE_LIMIT;
    return download->expired;
}

static uint64_t time_limit(void) {
    const char *text = environment_value(DEBUGINFOD_MAXTIME_ENV_VAR);
    uint32_t seconds = text ? (uint32_t)strtoul(text, nullptr, 10) : 0;
    return seconds ? seconds * SECOND : DEFAULT_TIME_LIMIT;
}

Error *debuginfod_download(const BuildId *id, DebuginfodKind kind, const char *label,
                           bool show_progress, char **path) {
    TRY(debuginfod_check());
    SCOPED_FREE char *clean_label = text_clean(label);
    uint64_t now = clock_now();
    Download download = {clean_label, now + time_limit(), now,
                         show_progress ? now + REFRESH : UINT64_MAX};
    debuginfod_client *client = memory_checked(CLIENT(begin)());
    CLIENT(set_user_data)(client, &download);
    CLIENT(set_progressfn)(client, on_progress);
    auto find = kind == DEBUGINFOD_BINARY ? CLIENT(find_executable) : CLIENT(find_debuginfo);
    SCOPED_FD int fd = find(client, id->bytes, id->size, path);
    CLIENT(end)(client);
    if (download.reported)
        fputs("\r\033[K", stderr);
    return fd >= 0 ? nullptr : error_system(download.expired ? ETIME : -fd, "debuginfod");
}
