// Builds with different FRAME sizes have the same layout of code, and different unwind rules.
#ifndef FRAME
#define FRAME 200
#endif

void plugin_call(void (*callback)(void));

void plugin_call(void (*callback)(void)) {
    char room[FRAME];
    __asm__ volatile("" : : "r"(room) : "memory");
    callback();
    __asm__ volatile("" : : "r"(room) : "memory");
}
