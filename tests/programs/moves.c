// Children that work in two cgroups, whose cgroup.procs files are the arguments. Each is named
// after the one in which it works most.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static void move_to(const char *members) {
    int fd = open(members, O_WRONLY);
    if (fd < 0 || write(fd, "0", 1) != 1)
        abort();
    close(fd);
}

static void run_child(const char *name, const char *first, double seconds, const char *second,
                      double more_seconds) {
    if (fork())
        return;
    prctl(PR_SET_NAME, name);
    move_to(first);
    SPIN(seconds);
    move_to(second);
    SPIN(more_seconds);
    usleep(500000); // to be seen in /proc
    _exit(0);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    const char *home = argv[1];
    const char *job = argv[2];
    move_to(home);
    run_child("home-returned", job, 0.003, home, 0.05);
    run_child("job-stayed", job, 0.05, job, 0);
    run_child("job-came-late", home, 0.005, job, 0.1);
    run_child("job-left", job, 0.6, home, 0.01);
    run_child("home-stayed", home, 0.05, home, 0);
    while (wait(NULL) > 0) {
    }
    return 0;
}
