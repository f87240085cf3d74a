#include "source/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <sys/vfs.h>

Error *cgroup_open(const char *path, int *fd) {
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs about;
    if (*fd < 0 || fstatfs(*fd, &about) != 0)
        return error_system(errno, "cannot open the cgroup %s", path);
    if (about.f_type != CGROUP2_SUPER_MAGIC)
        return error_new("%s is not a cgroup v2 folder; `mount -t cgroup2` shows where they are",
                         path);
    return nullptr;
}

void cgroup_list_processes(char *folder, PidVector *pids) {
    pids->count = 0;
    FTS *tree =
        fts_open((char *[]){folder, nullptr}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr);
    for (FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (strcmp(entry->fts_name, "cgroup.procs") != 0)
            continue;
        SCOPED_STREAM FILE *list = fopen(entry->fts_path, "re");
        for (char line[32]; list && fgets(line, sizeof line, list);)
            VECTOR_PUSH(pids, (pid_t)strtol(line, nullptr, 10));
    }
    if (tree)
        fts_close(tree);
}
