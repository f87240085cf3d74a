// Built twice, with different names for WORK and the same layout.
#include "work.h"

void enter(void);

KEEP static void WORK(void) {
    SPIN(0.03);
}

void enter(void) {
    WORK();
    NO_TAIL_CALL();
}
