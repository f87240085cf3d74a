// Function names come from profiled programs, and are parsed to be shortened and matched.
#include "report/function_name.h"
#include "report/screen.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCOPED_FREE char *name = memory_checked(strndup((const char *)data, size));
    SCOPED_VECTOR Buffer stable = {};
    function_name_stabilize(&stable, name);
    Screen screen = screen_of(stdout);
    size_t room = 2 + size % 60;
    SCOPED_FREE char *fitted = screen_fit_name(&screen, name, room);
    if (screen_columns(fitted) > room)
        abort();
    return 0;
}
