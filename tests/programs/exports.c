// A library whose hot function is not exported, and lies right after ones that are.
#include "inlined.h"

void before(void);
void entry(long turns);

void before(void) {
    counter++;
}

__asm__(".text\n.globl sizeless\n.type sizeless, %function\nsizeless: nop\nret");

static KEEP void hidden(long turns) {
    middle(turns);
}

void entry(long turns) {
    hidden(turns);
    NO_TAIL_CALL();
}
