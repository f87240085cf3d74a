#include "process/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"

constexpr size_t PROC_FILE_LIMIT = 1024 * MIB;
constexpr uint64_t PF_KTHREAD = 0x00200000;

Error *procfs_read(pid_t pid, const char *name, Buffer *contents) {
    char path[128];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return file_read_all(path, PROC_FILE_LIMIT, contents);
}

// /proc/TID/stat would add up the whole process.
int procfs_open_of_thread(pid_t tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

// Reads a number and steps over the one character after it.
static uint64_t next_number(char **at, int base) {
    uint64_t number = strtoull(*at, at, base);
    *at += **at != '\0';
    return number;
}

// "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH"
static void parse_mapping(char *line, ProcMaps *maps) {
    ProcMapping mapping = {};
    mapping.start = next_number(&line, 16);
    mapping.end = next_number(&line, 16);
    if (strnlen(line, 5) < 5)
        return;
    mapping.readable = line[0] == 'r';
    mapping.writable = line[1] == 'w';
    mapping.executable = line[2] == 'x';
    line += 5;
    mapping.offset = next_number(&line, 16);
    unsigned major = (unsigned)next_number(&line, 16);
    mapping.device = makedev(major, (unsigned)next_number(&line, 16));
    mapping.inode = next_number(&line, 10);
    mapping.path = line + strspn(line, " ");
    VECTOR_PUSH(&maps->mappings, mapping);
}

Error *procfs_read_maps(pid_t pid, ProcMaps *maps) {
    maps->mappings.count = maps->text.count = 0;
    TRY(procfs_read(pid, "maps", &maps->text));
    if (!maps->text.count)
        TRY(procfs_read(procfs_living_thread(pid), "maps", &maps->text));
    for (char *rest = buffer_as_string(&maps->text); rest && *rest;)
        parse_mapping(strsep(&rest, "\n"), maps);
    return nullptr;
}

void proc_maps_deinit(ProcMaps *maps) {
    VECTOR_FREE(&maps->mappings);
    VECTOR_FREE(&maps->text);
}

bool procfs_parse_stat(char *text, ProcStat *stat) {
    // The name may hold parentheses itself.
    char *open = strchr(text, '(');
    char *close = open ? strrchr(open, ')') : nullptr;
    if (!close || strlen(close) < 4)
        return false;
    *stat = (ProcStat){.state = close[2]};
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(close - open - 1), open + 1);

    uint64_t field[40] = {}; // numbered as in proc(5)
    char *at = close + 4;
    for (size_t number = 4; number < COUNT_OF(field); number++)
        field[number] = next_number(&at, 10);
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    stat->parent = (pid_t)field[4];
    stat->is_kernel_thread = field[9] & PF_KTHREAD;
    stat->cpu_time = (field[14] + field[15]) * tick;
    stat->children_cpu_time = (field[16] + field[17]) * tick;
    stat->start_after_boot = field[22] * tick;
    stat->start_code = field[26];
    stat->end_code = field[27];
    stat->start_stack = field[28];
    stat->cpu = (int)field[39];
    return true;
}

Error *procfs_read_stat(pid_t pid, pid_t tid, ProcStat *stat) {
    char name[48] = "stat";
    if (tid)
        snprintf(name, sizeof name, "task/%d/stat", tid);
    SCOPED_VECTOR Buffer contents = {};
    TRY(procfs_read(pid, name, &contents));
    if (!procfs_parse_stat(buffer_as_string(&contents), stat))
        return error_system(ESRCH, "cannot read the state of process %d", pid);
    return nullptr;
}

int64_t procfs_status_number(pid_t pid, const char *label) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return file_read_field(path, label);
}

static Error *list_numbers(const char *path, PidVector *numbers) {
    numbers->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return error_system(errno, "cannot list %s", path);
    for (struct dirent *entry; (entry = readdir(folder));) {
        pid_t number = (pid_t)strtol(entry->d_name, nullptr, 10);
        if (number > 0)
            VECTOR_PUSH(numbers, number);
    }
    closedir(folder);
    return nullptr;
}

Error *procfs_list_threads(pid_t pid, PidVector *tids) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_numbers(path, tids);
}

Error *procfs_list_processes(PidVector *pids) {
    return list_numbers("/proc", pids);
}

MappedPath procfs_mapped_path(pid_t tid, uint64_t start, uint64_t end) {
    char link[80];
    MappedPath path = {};
    snprintf(link, sizeof link, "/proc/%d/map_files/%lx-%lx", tid, start, end);
    [[maybe_unused]] ssize_t length = readlink(link, path.text, sizeof path.text - 1);
    return path;
}

static bool has_root(pid_t tid) {
    char path[48];
    char first;
    snprintf(path, sizeof path, "/proc/%d/root", tid);
    return readlink(path, &first, 1) >= 0 || errno != ENOENT;
}

pid_t procfs_living_thread(pid_t pid) {
    if (has_root(pid))
        return pid;
    SCOPED_VECTOR PidVector tids = {};
    error_free(procfs_list_threads(pid, &tids));
    VECTOR_FOR_EACH(tid, &tids) {
        if (has_root(*tid))
            return *tid;
    }
    return pid;
}

bool process_read_memory(pid_t tid, uint64_t address, void *out, size_t size) {
    struct iovec local = {out, size};
    struct iovec remote = {(void *)(uintptr_t)address, size};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}
