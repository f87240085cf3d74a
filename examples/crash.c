// Reports its own crash, then dies of it.
#include <spoor/spoor.h>
#include <unistd.h>

static __attribute__((noinline)) void capitalize(char *word) {
    word[0] &= ~' ';
}

int main(int argc, char **argv) {
    spoor_error *error = spoor_crash_handler_install(STDERR_FILENO);
    if (error)
        printf("no crash reports: %s\n", spoor_error_message(error));
    spoor_error_free(error);
    capitalize(argv[argc]);
    return 0;
}
