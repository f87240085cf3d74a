#include "base/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdatomic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

enum { MAX_GROUPS = 64 };

typedef struct {
    uid_t user;
    gid_t group;
    size_t group_count;
    gid_t groups[MAX_GROUPS];
} Rights;

typedef struct {
    uint64_t mount, inode;
} Place;

struct Root {
    atomic_uint references;
    int folder; // -1 where it is our own root
    int mounts; // a container's namespace, without which its /tmp would vanish when it ends
    Place place;
    Rights rights;
};

// statx tells this from Linux 5.8 on.
static uint64_t mount_id(int folder, const struct statx *status) {
    if (status->stx_mask & STATX_MNT_ID)
        return status->stx_mnt_id;
    char path[64];
    snprintf(path, sizeof path, "/proc/thread-self/fdinfo/%d", folder);
    return (uint64_t)file_read_field(path, "mnt_id");
}

static Error *open_folder(const char *path, int *folder, Place *place) {
    *folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct statx status;
    if (*folder < 0 || statx(*folder, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) != 0)
        return error_system(errno, "cannot open the folder %s", path);
    *place = (Place){mount_id(*folder, &status), status.stx_ino};
    return nullptr;
}

static Error *root_create(const char *path, const Rights *rights, Root **root) {
    SCOPED_FD int folder = -1;
    SCOPED_FD int own_folder = -1;
    Place theirs = {};
    Place ours = {};
    TRY(open_folder(path, &folder, &theirs));
    TRY(open_folder("/", &own_folder, &ours));
    bool is_ours = theirs.mount == ours.mount && theirs.inode == ours.inode;
    *root = NEW(Root);
    **root = (Root){1, is_ours ? -1 : fd_take(&folder), -1, theirs, *rights};
    return nullptr;
}

// The last of the four ids on a "Uid:" or "Gid:" line is the one that file access goes by.
static uint32_t file_system_id(const char *status, const char *label) {
    const char *line = strstr(status, label);
    char *at = line ? (char *)line + strlen(label) : nullptr;
    uint32_t id = 65534;
    for (int column = 0; at && column < 4; column++)
        id = (uint32_t)strtoul(at, &at, 10);
    return id;
}

static Error *read_rights(pid_t pid, Rights *rights) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    SCOPED_VECTOR Buffer contents = {};
    TRY(file_read_all(path, MIB, &contents));
    const char *status = buffer_as_string(&contents);
    *rights = (Rights){file_system_id(status, "\nUid:"), file_system_id(status, "\nGid:"), 0, {}};
    char *at = strstr(status, "\nGroups:\t");
    for (at = at ? at + strlen("\nGroups:\t") : nullptr;
         at && *at >= '0' && *at <= '9' && rights->group_count < MAX_GROUPS; at += *at == ' ')
        rights->groups[rights->group_count++] = (gid_t)strtoul(at, &at, 10);
    return nullptr;
}

Error *root_of_process(pid_t pid, Root **root) {
    // Only root can borrow other rights, and only root could read more than its target.
    Rights rights = {.user = geteuid()};
    if (rights.user == 0)
        TRY(read_rights(pid, &rights));
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/root", pid);
    TRY(root_create(path, &rights, root));
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", pid);
    if ((*root)->folder >= 0)
        (*root)->mounts = open(path, O_RDONLY | O_CLOEXEC);
    return nullptr;
}

Error *root_of_folder(const char *path, Root **root) {
    return root_create(path, &(Rights){.user = geteuid()}, root);
}

Root *root_with_our_files(const Root *root) {
    if (!root)
        return nullptr;
    Root *ours = NEW(Root);
    *ours = (Root){1, -1, -1, .rights = root->rights};
    return ours;
}

Root *root_retain(Root *root) {
    if (root)
        root->references++;
    return root;
}

void root_release(Root *root) {
    if (!root || --root->references)
        return;
    fd_close(&root->folder);
    fd_close(&root->mounts);
    free(root);
}

bool root_equal(const Root *a, const Root *b) {
    if (!a || !b)
        return a == b;
    return memcmp(&a->place, &b->place, sizeof a->place) == 0 &&
           memcmp(&a->rights, &b->rights, sizeof a->rights) == 0;
}

uid_t root_user(const Root *root) {
    return root ? root->rights.user : geteuid();
}

// Changes the calling thread alone, which libc's setgroups would not.
static bool assume_rights(const Rights *rights) {
    bool has_groups = syscall(SYS_setgroups, rights->group_count, rights->groups) == 0;
    setfsgid(rights->group);
    setfsuid(rights->user);
    return has_groups && (uid_t)setfsuid((uid_t)-1) == rights->user;
}

static int open_in(int folder, const char *path, uint64_t flags) {
    struct open_how how = {.flags = flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    return folder >= 0 ? (int)syscall(SYS_openat2, folder, path, &how, sizeof how)
                       : open(path, (int)how.flags);
}

static int open_with_rights(const Root *root, int folder, const char *path, uint64_t flags) {
    if (!root || root->rights.user == geteuid())
        return open_in(folder, path, flags);
    Rights own = {.user = geteuid(), .group = getegid()};
    int count = getgroups(MAX_GROUPS, own.groups);
    own.group_count = (size_t)MAX(count, 0);
    bool borrowed = assume_rights(&root->rights);
    int fd = borrowed ? open_in(folder, path, flags) : -1;
    int code = borrowed ? errno : EPERM;
    assume_rights(&own);
    errno = code;
    return fd;
}

// An O_PATH descriptor has not opened its file, so nothing has happened yet if that is a device.
static Error *reopen_regular(const Root *root, int handle, const char *path, int *fd) {
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0)
        return error_system(errno, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a regular file", path);
    char link[64];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", handle);
    *fd = open_with_rights(root, -1, link, O_RDONLY | O_NONBLOCK);
    return *fd < 0 ? error_system(errno, "cannot open %s", path) : nullptr;
}

Error *root_open(const Root *root, const char *path, int *fd) {
    SCOPED_FD int handle = open_with_rights(root, root ? root->folder : -1, path, O_PATH);
    return reopen_regular(root, handle, path, fd);
}

bool root_stat(const Root *root, const char *path, struct stat *status) {
    if (!root || (root->folder < 0 && root->rights.user == geteuid()))
        return stat(path, status) == 0;
    SCOPED_FD int handle = open_with_rights(root, root->folder, path, O_PATH);
    return handle >= 0 && fstat(handle, status) == 0;
}

Error *root_open_link(const Root *root, const char *link, int *fd) {
    SCOPED_FD int handle = open(link, O_PATH | O_CLOEXEC);
    return reopen_regular(root, handle, link, fd);
}
