// Usage: generate_manual PUBLIC_HEADER FOLDER. Fills FOLDER as share/ is laid out.
#include <err.h>
#include <sys/stat.h>

#include "base/file.h"
#include "manual.h"

static void finish_file(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        err(1, "cannot write");
}

// Points standard output at a new file.
static void begin_file(const char *folder, const char *name) {
    finish_file();
    SCOPED_FREE char *path = memory_printf("%s/%s", folder, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0755);
        *slash = '/';
    }
    if (!freopen(path, "w", stdout))
        err(1, "cannot write %s", path);
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "give the public header and a folder");
    SCOPED_VECTOR Buffer header = {};
    Error *error = file_read_all(argv[1], MIB, &header);
    if (error)
        errx(1, "%s", error_message(error));
    const char *folder = argv[2];

    for (const Command *const *command = all_commands; *command; command++) {
        SCOPED_FREE char *name = memory_printf("man/man1/spoor-%s.1", (*command)->name);
        begin_file(folder, name);
        write_command_page(*command);
    }
    begin_file(folder, "man/man3/spoor.3");
    write_library_page(buffer_as_string(&header));
    begin_file(folder, "bash-completion/completions/spoor");
    write_bash_completion();
    begin_file(folder, "zsh/site-functions/_spoor");
    write_zsh_completion();
    begin_file(folder, "fish/vendor_completions.d/spoor.fish");
    write_fish_completion();
    begin_file(folder, "man/man1/spoor.1");
    write_main_page();
    finish_file();
    return 0;
}
