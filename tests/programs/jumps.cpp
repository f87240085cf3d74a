// Ways to leave frames other than by returning, for single-stepping. The argument names one. It
// runs once to bind its symbols, and again after a SIGTRAP.
#include "jumps.h"

int main(int count, char **arguments) {
    jump(arguments[count - 1]);
    // A whole throw is too long for an emulator, so "resume" starts in a destructor on its way.
    traps_in_cleanup = strcmp(arguments[count - 1], "resume") == 0;
    sink += traps_in_cleanup ? 0 : raise(SIGTRAP);
    jump(arguments[count - 1]);
    _exit(0);
}
