// Calls through each kind of stub. Taking a function's address moves its stub to .plt.got.
#include <stdlib.h>
#include <unistd.h>

pid_t (*volatile taken)(void);

int main(void) {
    taken = getppid;
    return getpid() + getppid() + (int)getuid() + (getenv("HOME") != NULL);
}
