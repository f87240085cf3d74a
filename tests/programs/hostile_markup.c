// Its thread, its hot function and that function's file have names that look like markup.
#include <pthread.h>

#include "work.h"

void hot(void) __asm__("\"</script><img src=x onerror=alert(1)>\"");

static void *work(void *unused) {
    pthread_setname_np(pthread_self(), "<b>\033[31m");
    hot();
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    SPIN(0.02);
    return pthread_join(thread, NULL);
}

#line 1 "<svg onload=alert(2)>.c"
KEEP void hot(void) {
    SPIN(0.1);
}
