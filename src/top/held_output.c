#include "top/held_output.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"

Error *held_output_begin(HeldOutput *held) {
    SCOPED_FD int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0 || !(held->file = tmpfile()) ||
        fcntl(fileno(held->file), F_SETFD, FD_CLOEXEC) != 0 ||
        fcntl(fileno(held->file), F_SETFL, O_APPEND) != 0)
        return error_system(errno, "cannot make a temporary file for the command's output");
    for (int fd = 0; fd < (int)COUNT_OF(held->saved); fd++) {
        if (!isatty(fd))
            continue;
        held->saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, COUNT_OF(held->saved));
        if (held->saved[fd] < 0 || dup2(fd ? fileno(held->file) : nothing, fd) < 0)
            return error_system(errno, "cannot keep the command off the terminal");
    }
    return nullptr;
}

void held_output_end(HeldOutput *held) {
    for (int fd = 0; fd < (int)COUNT_OF(held->saved); fd++) {
        if (held->saved[fd] > 0) {
            dup2(held->saved[fd], fd);
            close(held->saved[fd]);
        }
        held->saved[fd] = 0;
    }
}

void held_output_deinit(HeldOutput *held) {
    held_output_end(held);
    if (!held->file)
        return;
    fseek(held->file, 0, SEEK_SET);
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, held->file));)
        fwrite(block, 1, size, stdout);
    stream_close(&held->file);
}
