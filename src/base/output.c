#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static void give_to_invoking_user(int fd) {
    const char *user = getenv("SUDO_UID");
    const char *group = getenv("SUDO_GID");
    if (geteuid() != 0 || !user || !group)
        return;
    // Some file systems have no owners; the file is still good there.
    [[maybe_unused]] int ignored =
        fchown(fd, strtoul(user, nullptr, 10), strtoul(group, nullptr, 10));
}

static Error *cannot_write(int code, const char *path) {
    return error_cure(error_system(code, "cannot write %s", path),
                      code == ENOSPC || code == EDQUOT ? "free some space, or choose another place"
                                                       : "choose another place with -o");
}

// A symlink is followed only to a stream, and only if we or root made it, as with /dev/stdout.
static bool is_stream(const char *path) {
    struct stat name;
    struct stat target;
    return lstat(path, &name) == 0 && stat(path, &target) == 0 &&
           (name.st_uid == 0 || name.st_uid == geteuid() || S_ISFIFO(name.st_mode)) &&
           (S_ISFIFO(target.st_mode) || S_ISCHR(target.st_mode));
}

static int open_descriptor(Output *output) {
    const char *path = output->path;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (is_stream(path))
        return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return -1;
    }
    int folder_length = (int)(path_base_name(path) - path);
    SCOPED_FREE char *temporary = memory_printf("%.*s.spoor-XXXXXX", folder_length, path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0) {
        output->temporary = TAKE(temporary);
        give_to_invoking_user(fd);
    }
    return fd;
}

Error *output_open(Output *output, const char *path) {
    *output = (Output){.path = memory_copy_string(path)};
    int fd = open_descriptor(output);
    if (fd < 0)
        return cannot_write(errno, path);
    output->stream = memory_checked(fdopen(fd, "w"));
    return nullptr;
}

Error *output_publish(Output *output, OutputPolicy policy) {
    if (!output->temporary)
        return nullptr;
    if (policy == OUTPUT_KEEP_OLD) {
        SCOPED_FREE char *old = memory_printf("%s.old", output->path);
        if (rename(output->path, old) != 0 && errno != ENOENT)
            return error_cure(error_system(errno, "cannot keep the earlier profile as %s", old),
                              "choose another place with -o");
    }
    if (rename(output->temporary, output->path) != 0)
        return cannot_write(errno, output->path);
    free(TAKE(output->temporary));
    return nullptr;
}

Error *output_finish(Output *output) {
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return cannot_write(errno ? errno : EIO, output->path);
    return output_publish(output, OUTPUT_REPLACE);
}

void output_deinit(Output *output) {
    stream_close(&output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (Output){};
}

Error *output_make_folder(const char *path) {
    if (mkdir(path, 0700) != 0)
        return errno == EEXIST ? nullptr : cannot_write(errno, path);
    SCOPED_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    give_to_invoking_user(folder);
    return nullptr;
}
