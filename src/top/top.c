// The calling thread only samples. Summing and drawing are slow, and a terminal can stall, so they
// have a thread of their own, which hears of everything through a pipe.
#include "top/top.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/worker.h"
#include "report/health.h"
#include "report/table_view.h"
#include "top/console.h"
#include "top/recent_profiles.h"

// While the viewer is this far behind, profiles are dropped.
enum { MOST_WAITING = 16, PRINTED_ROWS = 15 };

typedef struct {
    Profile *profile; // null only asks for the screen to be drawn again
} Message;

typedef struct {
    int messages[2], viewer_done[2]; // pipes, which end when their writing side is closed
    atomic_int waiting;
    atomic_bool done;
    // The viewer's own.
    const Filter *filter;
    RecentProfiles recent;
    Browser browser;
    Console *console;
    ConsoleState state;
} Top;

static Error *post(void *context, Profile *profile) {
    Top *top = context;
    if (++top->waiting > MOST_WAITING ||
        write(top->messages[1], &(Message){profile}, sizeof(Message)) < 0) {
        top->waiting--;
        profile_destroy(profile);
    }
    return nullptr;
}

// False once there will be no more.
static bool receive(Top *top, Message *message) {
    if (read(top->messages[0], message, sizeof *message) != sizeof *message)
        return false;
    top->waiting--;
    return true;
}

static void print_list(const Profile *profile) {
    Screen screen = screen_of(stdout);
    health_print_total(&screen, profile);
    health_print(&screen, profile);
    if (profile->samples.count)
        table_print(&screen, profile, &(TableOptions){.limit = PRINTED_ROWS, .is_excerpt = true});
}

static Error *take_profile(Top *top, Profile *part) {
    SCOPED_FREE char *why_empty = nullptr;
    Error *error = filter_apply(top->filter, &part, &why_empty);
    recent_profiles_add(&top->recent, part);
    TRY(error);
    if (top->state.paused)
        return nullptr;
    Profile *sum = nullptr;
    TRY(recent_profiles_sum(&top->recent, &sum));
    browser_show(&top->browser, sum);
    if (top->console)
        return nullptr;
    print_list(sum);
    putchar('\n');
    return fflush(stdout) == 0 ? nullptr : error_system(errno, "cannot write to standard output");
}

static Error *view(void *context) {
    Top *top = context;
    if (isatty(STDOUT_FILENO))
        TRY(console_open(&top->console));
    struct pollfd inputs[] = {{top->messages[0], POLLIN},
                              {top->console ? console_keys(top->console) : -1, POLLIN}};
    while (!top->state.quit) {
        if (top->console)
            console_draw(top->console, &top->browser, &top->state);
        if (poll(inputs, COUNT_OF(inputs), -1) < 0 && errno != EINTR)
            return error_system(errno, "cannot wait for keys");
        Message message = {};
        if ((inputs[0].revents && !receive(top, &message)) || inputs[1].revents & ~POLLIN)
            break;
        if (message.profile)
            TRY(take_profile(top, message.profile));
        if (inputs[1].revents)
            console_read_keys(top->console, &top->browser, &top->state);
    }
    return nullptr;
}

static Error *run_viewer(void *context) {
    Top *top = context;
    Error *error = memory_guard(view, top);
    console_close(top->console);
    top->done = true;
    fd_close(&top->viewer_done[1]);
    return error;
}

static Error *sample(Top *top, Session *session, uint64_t refresh, bool *ended) {
    TRY(session_watch(session, top->viewer_done[0]));
    for (uint64_t next = clock_now() + refresh; !top->done;) {
        SessionStep step = {};
        TRY(session_step(session, next, &step));
        if (step.resized)
            TRY(post(top, nullptr));
        *ended = step.ended || step.signal;
        if (*ended)
            break;
        if (clock_now() >= next) {
            session_cut(session, post, top);
            next = clock_now() + refresh;
        }
    }
    return nullptr;
}

static void top_deinit(Top *top) {
    fd_close(&top->messages[1]);
    for (Message message; receive(top, &message);)
        profile_destroy(message.profile);
    fd_close(&top->messages[0]);
    fd_close(&top->viewer_done[0]);
    fd_close(&top->viewer_done[1]);
    recent_profiles_deinit(&top->recent);
    browser_deinit(&top->browser);
}

Error *top_run(Session *session, const TopOptions *options, bool *ended) {
    SCOPED(top_deinit)
    Top top = {{-1, -1},
               {-1, -1},
               .filter = &options->filter,
               .recent.limit = MAX(options->window / options->refresh, 1)};
    if (pipe2(top.messages, O_CLOEXEC) != 0 || pipe2(top.viewer_done, O_CLOEXEC) != 0)
        return error_system(errno, "cannot make a pipe");
    SCOPED(worker_destroy_scoped) Worker *viewer = nullptr;
    TRY(worker_create("spoor-view", &viewer));
    worker_submit(viewer, run_viewer, &top);

    Error *error = sample(&top, session, options->refresh, ended);
    Profile *last = nullptr;
    error = error_first(error, session_finish(session, &last));
    error = error_first(error, post(&top, last));
    fd_close(&top.messages[1]);
    TRY(error_first(error, worker_wait(viewer)));
    if (isatty(STDOUT_FILENO) && top.browser.profile)
        print_list(top.browser.profile);
    return nullptr;
}
