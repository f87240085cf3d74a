#include "serve/windows.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "profile/merge.h"

// With nobody asking, this often the samples are dropped.
constexpr uint64_t LONGEST_PIECE = 10 * SECOND;

typedef struct Piece {
    Windows *windows;
    struct Piece *next;
    Profile *profile; // null if it could not be finished
    bool ready;
    unsigned users; // the windows that it lies in, and the pipeline until it is ready
} Piece;

typedef struct {
    enum { WINDOW_FREE, WINDOW_WANTED, WINDOW_OPEN, WINDOW_CLOSED } state;
    uint64_t duration, end_time;
    Piece *next, *last; // what it has yet to add up; `last` is known once it is closed
} Window;

struct Windows {
    Session *session;
    int wake; // an eventfd
    Health before_piece;
    uint64_t piece_end;

    pthread_mutex_t lock; // for all below, and for the pieces
    pthread_cond_t changed;
    Window windows[MAX_WINDOWS];
    Piece *piece; // being recorded; null once sampling has ended
    WindowTotals totals;
};

static Piece *piece_create(Windows *windows) {
    Piece *piece = NEW(Piece);
    *piece = (Piece){windows, .users = 1};
    return piece;
}

static void piece_release(Piece *piece) {
    if (--piece->users)
        return;
    profile_destroy(piece->profile);
    free(piece);
}

Error *windows_create(Session *session, Windows **result) {
    SCOPED(windows_destroy_scoped) Windows *windows = NEW(Windows);
    *windows = (Windows){session, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                         .piece_end = clock_now() + LONGEST_PIECE,
                         .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    windows->piece = piece_create(windows);
    TRY(session_watch(session, windows->wake));
    *result = TAKE(windows);
    return nullptr;
}

void windows_destroy(Windows *windows) {
    if (!windows)
        return;
    free(windows->piece);
    fd_close(&windows->wake);
    free(windows);
}

static Error *deliver_piece(void *context, Profile *profile) {
    Piece *piece = context;
    Windows *windows = piece->windows;
    pthread_mutex_lock(&windows->lock);
    piece->profile = profile;
    piece->ready = true;
    piece_release(piece);
    pthread_cond_broadcast(&windows->changed);
    pthread_mutex_unlock(&windows->lock);
    return nullptr;
}

// Ends the present piece, and with no `next` every window too. Gives the piece that ended.
static Piece *turn_over(Windows *windows, Piece *next, uint64_t now) {
    pthread_mutex_lock(&windows->lock);
    Piece *ended = windows->piece;
    windows->piece = ended->next = next;
    for (Window *window = windows->windows; window < windows->windows + MAX_WINDOWS; window++) {
        if (window->state == WINDOW_WANTED)
            *window = (Window){WINDOW_OPEN, .end_time = now + window->duration, .next = next};
        if (window->state == WINDOW_OPEN && (!next || now >= window->end_time)) {
            window->state = WINDOW_CLOSED;
            window->last = ended;
        }
        if (next && window->state == WINDOW_OPEN)
            next->users++;
    }
    pthread_cond_broadcast(&windows->changed);
    pthread_mutex_unlock(&windows->lock);
    return ended;
}

// Publishes the totals, and tells when the next cut is due.
static uint64_t take_stock(Windows *windows) {
    eventfd_read(windows->wake, &(eventfd_t){0});
    Health health = windows->before_piece;
    health_add(&health, &pipeline_profile(session_pipeline(windows->session))->health);
    uint64_t due = windows->piece_end;
    pthread_mutex_lock(&windows->lock);
    windows->totals.health = health;
    for (Window *window = windows->windows; window < windows->windows + MAX_WINDOWS; window++) {
        if (window->state == WINDOW_WANTED || window->state == WINDOW_OPEN)
            due = MIN(due, window->end_time);
    }
    pthread_mutex_unlock(&windows->lock);
    return due;
}

static Error *sample(void *context) {
    Windows *windows = context;
    for (uint64_t due = 0;;) {
        SessionStep step;
        TRY(session_step(windows->session, due, &step));
        if (step.ended || step.signal)
            return nullptr;
        uint64_t now = clock_now();
        if (now >= take_stock(windows)) {
            windows->before_piece = windows_totals(windows).health;
            windows->piece_end = now + LONGEST_PIECE;
            session_cut(windows->session, deliver_piece,
                        turn_over(windows, piece_create(windows), now));
        }
        due = take_stock(windows);
    }
}

Error *windows_run(Windows *windows) {
    Error *error = memory_guard(sample, windows);
    Piece *last = turn_over(windows, nullptr, 0);
    Profile *profile = nullptr;
    error = error_first(error, session_finish(windows->session, &profile));
    return error_first(error, deliver_piece(last, profile));
}

typedef struct {
    Merger *merger;
    const Profile *part;
} Sum;

static Error *add_part(void *context) {
    Sum *sum = context;
    return sum->part ? merger_add(sum->merger, sum->part) : error_new("sampling failed");
}

// Holds the lock, except while it adds.
static Error *add_pieces(Windows *windows, Window *window, Sum *sum) {
    while (window->state == WINDOW_WANTED)
        pthread_cond_wait(&windows->changed, &windows->lock);
    Error *error = nullptr;
    while (window->next) {
        Piece *piece = window->next;
        while (!piece->ready)
            pthread_cond_wait(&windows->changed, &windows->lock);
        sum->part = piece->profile;
        pthread_mutex_unlock(&windows->lock);
        error = error ? error : memory_guard(add_part, sum);
        pthread_mutex_lock(&windows->lock);
        window->next = piece == window->last ? nullptr : piece->next;
        piece_release(piece);
    }
    return error;
}

Error *windows_collect(Windows *windows, uint64_t duration, Profile **profile) {
    SCOPED(merger_deinit) Merger merger = {};
    merger_init(&merger);
    pthread_mutex_lock(&windows->lock);
    Window *window = windows->windows;
    while (window < windows->windows + MAX_WINDOWS && window->state != WINDOW_FREE)
        window++;
    Error *error = nullptr;
    if (window == windows->windows + MAX_WINDOWS) {
        error = error_system(EBUSY, "%d profiles are being taken already", MAX_WINDOWS);
    } else if (windows->piece) {
        *window = (Window){WINDOW_WANTED, duration};
        windows->totals.windows++;
        eventfd_write(windows->wake, 1);
        error = add_pieces(windows, window, &(Sum){&merger});
        window->state = WINDOW_FREE;
    }
    pthread_mutex_unlock(&windows->lock);
    if (!error && !merger.parts)
        error = error_system(ESHUTDOWN, "sampling has ended");
    *profile = error ? nullptr : TAKE(merger.profile);
    return error;
}

WindowTotals windows_totals(Windows *windows) {
    pthread_mutex_lock(&windows->lock);
    WindowTotals totals = windows->totals;
    pthread_mutex_unlock(&windows->lock);
    return totals;
}
