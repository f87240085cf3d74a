// Captures bare addresses, as an allocator or a sampling signal handler would.
#include <spoor/spoor.h>

int main(void) {
    void *frames[64];
    int count = spoor_backtrace(frames, 64);
    for (int index = 0; index < count; index++)
        printf("%p\n", frames[index]);
    return 0;
}
