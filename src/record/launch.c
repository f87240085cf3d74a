#include "record/launch.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

static Error *find_user(const char *name, const struct passwd **user) {
    char *end;
    unsigned long number = strtoul(name, &end, 10);
    *user = getpwnam(name);
    if (!*user && *name && !*end)
        *user = getpwuid((uid_t)number);
    if (!*user)
        return error_new("there is no user %s; give --user a name from `getent passwd`", name);
    return nullptr;
}

static bool become(const struct passwd *user) {
    if (user->pw_uid == geteuid())
        return true;
    return initgroups(user->pw_name, user->pw_gid) == 0 && setgid(user->pw_gid) == 0 &&
           setuid(user->pw_uid) == 0 && setenv("HOME", user->pw_dir, 1) == 0 &&
           setenv("USER", user->pw_name, 1) == 0 && setenv("LOGNAME", user->pw_name, 1) == 0;
}

static void send_number(int channel, int number) {
    send(channel, &number, sizeof number, MSG_NOSIGNAL);
}

// False once the other end has closed.
static bool receive_number(int channel, int *number) {
    return TEMP_FAILURE_RETRY(recv(channel, number, sizeof *number, 0)) == sizeof *number;
}

[[noreturn]] static void run_child(int channel, char **command, const struct passwd *user,
                                   const sigset_t *mask) {
    int code = user && !become(user) ? errno : 0;
    send_number(channel, code);
    int go;
    if (code || !receive_number(channel, &go))
        _exit(STATUS_CANNOT_RUN);
    sigprocmask(SIG_SETMASK, mask, nullptr);
    execvp(command[0], command);
    send_number(channel, errno);
    _exit(STATUS_CANNOT_RUN);
}

// Nothing in a signal tells whether it was sent to us alone or, like Ctrl-C, to our whole process
// group. This bystander in the group takes no signal unless asked, and answers whether it had one.
[[noreturn]] static void run_witness(int channel) {
    prctl(PR_SET_NAME, "signal-witness");
    for (int fd = 0; fd < channel; fd++)
        close(fd);
    closefrom(channel + 1);
    for (int signal; receive_number(channel, &signal);) {
        sigset_t wanted;
        sigemptyset(&wanted);
        sigaddset(&wanted, signal);
        struct timespec patience = timespec_of(20 * MILLISECOND);
        send_number(channel, sigtimedwait(&wanted, nullptr, &patience) == signal);
    }
    _exit(0);
}

// Both sides return, each with its own end of the channel.
static Error *fork_with_channel(pid_t *pid, int *channel) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot start the command");
    pid_t child = fork();
    int code = errno;
    close(ends[child != 0]);
    *channel = ends[child == 0];
    *pid = MAX(child, 0);
    return child < 0 ? error_system(code, "cannot start the command") : nullptr;
}

Error *launch_prepare(Launch *launch, char **command, const char *user_name, const sigset_t *mask) {
    const struct passwd *user = nullptr;
    if (user_name)
        TRY(find_user(user_name, &user));
    TRY(fork_with_channel(&launch->pid, &launch->channel));
    if (!launch->pid)
        run_child(launch->channel, command, user, mask);
    // If that was ignored, the command's status would be thrown away.
    signal(SIGCHLD, SIG_DFL);
    TRY(fork_with_channel(&launch->witness, &launch->witness_channel));
    if (!launch->witness)
        run_witness(launch->witness_channel);

    int code = ECHILD;
    receive_number(launch->channel, &code);
    if (code)
        return error_cure(error_system(code, "cannot run the command as %s", user_name),
                          "--user needs root");
    launch->pidfd = (int)syscall(SYS_pidfd_open, launch->pid, 0);
    if (launch->pidfd < 0)
        return error_cure(error_system(errno, "cannot watch the command"),
                          "spoor needs Linux 5.6 or later");
    return nullptr;
}

void launch_deinit(Launch *launch) {
    bool never_ran = launch->pid && launch->channel >= 0;
    fd_close(&launch->channel);
    fd_close(&launch->pidfd);
    fd_close(&launch->witness_channel);
    if (never_ran) {
        kill(launch->pid, SIGKILL);
        launch_reap(launch);
    }
    if (launch->witness) {
        kill(launch->witness, SIGKILL);
        waitpid(launch->witness, nullptr, 0);
    }
    *launch = NO_LAUNCH;
}

void launch_release(Launch *launch) {
    send_number(launch->channel, 0);
}

Error *launch_outcome(Launch *launch, const char *program, int *status) {
    int code;
    if (!receive_number(launch->channel, &code)) {
        fd_close(&launch->channel);
        return nullptr;
    }
    *status = code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (code != ENOENT)
        return error_cure(error_system(code, "cannot run %s", program),
                          "it must be a program that you may execute");
    if (access(program, F_OK) != 0)
        return error_new("%s: command not found; check its name and your PATH", program);
    if (!strchr(program, '/'))
        return error_new("%s: command not found; for the file here, write ./%s", program, program);
    return error_new("cannot run %s: its interpreter or loader is missing; check its first line",
                     program);
}

void launch_pass_signal(Launch *launch, int signal) {
    if (!launch->pid)
        return;
    int went_to_group = false;
    send_number(launch->witness_channel, signal);
    receive_number(launch->witness_channel, &went_to_group);
    if (!went_to_group || getpgid(launch->pid) != getpgrp())
        kill(launch->pid, signal);
}

int launch_reap(Launch *launch) {
    int status = 0;
    while (launch->pid && waitpid(launch->pid, &status, 0) > 0 && WIFSTOPPED(status))
        continue;
    launch->pid = 0;
    return status;
}
