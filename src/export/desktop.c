#include "export/desktop.h"

#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/output.h"
#include "base/text.h"

#define HOME_FOLDER "spoor-pages"
// A launcher ends at once and tells how it went. A browser that is still there has started.
constexpr uint64_t PATIENCE = SECOND;

const char *desktop_browser(void) {
    // Under sudo it would run as root on somebody else's desktop.
    if (geteuid() == 0 && environment_value("SUDO_UID"))
        return nullptr;
    if (environment_value("BROWSER"))
        return environment_value("BROWSER");
    return environment_value("DISPLAY") || environment_value("WAYLAND_DISPLAY") ? "xdg-open"
                                                                                : nullptr;
}

// A snap has a /tmp of its own, and sees only those parts of the home folder that are not hidden.
static bool sandbox_can_read(const char *folder, const char *home) {
    if (!text_starts_with(folder, home) || access(folder, W_OK) != 0)
        return false;
    const char *rest = folder + strlen(home);
    return !*rest || (rest[0] == '/' && rest[1] != '.');
}

Error *desktop_place_page(const char *path, bool to_be_opened, char **page) {
    // Unlike path_base_name, this drops the slash that a shell puts after a folder.
    SCOPED_FREE char *copy = memory_copy_string(strcmp(path, "-") == 0 ? "stdin.spoor" : path);
    const char *name = basename(copy);
    name = name[strspn(name, "./")] ? name : "profile";
    SCOPED_FREE char *here = realpath(".", nullptr);
    SCOPED_FREE char *home =
        environment_value("HOME") ? realpath(environment_value("HOME"), nullptr) : nullptr;
    if (!to_be_opened || !home || access(home, W_OK) != 0 ||
        (here && sandbox_can_read(here, home))) {
        *page = memory_printf("%s.html", name);
        return nullptr;
    }
    SCOPED_FREE char *folder = memory_printf("%s/" HOME_FOLDER, home);
    TRY(output_make_folder(folder));
    *page = memory_printf("%s/%s.html", folder, name);
    return nullptr;
}

static int start_detached(char **words, pid_t *child) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    // Otherwise whoever reads our output would wait for the browser to end.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawnp(child, words[0], &files, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return code;
}

Error *desktop_open(const char *command, const char *absolute_path) {
    // By custom $BROWSER is a list with colons, and "%s" in it stands for the page.
    SCOPED_FREE char *first = memory_printf("%.*s", (int)strcspn(command, ":"), command);
    SCOPED_VECTOR StringVector words = {};
    for (char *rest = first, *word; (word = strsep(&rest, " "));) {
        if (*word && !strstr(word, "%s"))
            VECTOR_PUSH(&words, word);
    }
    if (!words.count)
        return error_new("\"%s\" names no browser", command);
    VECTOR_PUSH(&words, absolute_path);
    VECTOR_PUSH(&words, nullptr);
    pid_t child;
    int code = start_detached((char **)words.items, &child);
    if (code)
        return error_system(code, "cannot start %s", words.items[0]);
    int status = 0;
    struct timespec pause = timespec_of(10 * MILLISECOND);
    for (uint64_t end = clock_now() + PATIENCE;
         waitpid(child, &status, WNOHANG) == 0 && clock_now() < end;)
        nanosleep(&pause, nullptr);
    return status ? error_new("%s could not open the page", words.items[0]) : nullptr;
}
