// spoor's entry point, which only picks a subcommand. docs/architecture.md maps the source.
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/faults.h"

static void print_overview(FILE *out) {
    fputs("spoor shows where a program spends its time, with whole call stacks.\n\n"
          "Usage: spoor COMMAND [OPTIONS]\n\nCommands:\n",
          out);
    for (const Command *const *command = all_commands; *command; command++)
        fprintf(out, "  %-15s%s\n", (*command)->name, (*command)->summary);
    fputs("\nStart with `spoor record -- PROGRAM`. `spoor COMMAND --help` has the options.\n", out);
}

static const Command *find_command(const char *name) {
    for (const Command *const *command = all_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
    }
    return nullptr;
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("spoor " SPOOR_VERSION);
        return 0;
    }
    bool wants_help =
        !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
    if (wants_help && argc == 2) {
        print_overview(stdout);
        return 0;
    }
    const char *name = argv[wants_help ? 2 : 1];
    const Command *command = find_command(name);
    if (!command) {
        cli_say("there is no command \"%s\"; `spoor --help` lists them, and `spoor record -- "
                "PROGRAM` profiles a program",
                name);
        return STATUS_USAGE;
    }
    if (wants_help) {
        command_print_help(command);
        return 0;
    }
    faults_survive_truncation();
    int status = command_main(command, argc - 1, argv + 1);
    if (faults_saw_truncation())
        fputs("spoor: a file was truncated while it was being read, so its frames may be cut or "
              "nameless\n",
              stderr);
    return status;
}
