// Preloaded, makes statx answer as before Linux 5.8: without the mount's id.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int statx(int folder, const char *path, int flags, unsigned mask, struct statx *status) {
    int result = (int)syscall(SYS_statx, folder, path, flags, mask, status);
    status->stx_mask &= ~STATX_MNT_ID;
    status->stx_mnt_id = 0;
    return result;
}
