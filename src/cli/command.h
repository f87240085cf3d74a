// A subcommand as data. Parsing, --help, man pages and completions all come from these tables.
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum { STATUS_FAILED = 1, STATUS_USAGE = 2, STATUS_REGRESSION = 3, STATUS_OWN_FAILURE = 125 };

// Stores what `text` means in the field at `target`. `text` is null for an option with no value.
typedef Error *OptionParser(const char *text, void *target);

OptionParser parse_flag;     // bool
OptionParser parse_text;     // const char *
OptionParser parse_texts;    // StringVector; the option may be repeated
OptionParser parse_count;    // uint32_t, from 1
OptionParser parse_percent;  // double, from 0; "%" may follow
OptionParser parse_duration; // uint64_t ns: seconds, or a number with us, ms, s, m, h or d
OptionParser parse_size;     // size_t: bytes, or a number with K, M, G or T

// For a command whose only operand is a process id.
[[nodiscard]] Error *parse_pid_operand(char **operands, pid_t *pid);

typedef struct {
    char letter;      // or 0
    const char *name; // the long one; a row without it ends a table
    // null if it takes none, else its name in help. "a|b" lists the only values allowed.
    const char *value;
    const char *help;
    OptionParser *parse;
    size_t offset; // of its field in the group's struct
} Option;

typedef struct {
    const char *title;
    const Option *options;
    size_t offset; // of the group's struct in the command's settings
} OptionGroup;

typedef struct {
    const char *name;
    const char *summary;
    const char *operands; // as in the usage line
    const char *description;
    const char *examples; // lines of a shell session
    OptionGroup groups[6];
    size_t settings_size;
    const void *defaults; // the settings before any option, or null for zeros
    // `operands` ends with null. `*status` starts at 0; an error with that left alone exits with
    // `failure_status`.
    Error *(*run)(void *settings, char **operands, int *status);
    bool runs_command;  // options end at the first operand
    int failure_status; // 0 for STATUS_FAILED
    int usage_status;   // 0 for STATUS_USAGE
    int help_status;
} Command;

// Parses the arguments after the command's name, runs it, prints any error, gives the exit status.
int command_main(const Command *command, int argc, char **argv);
void command_print_help(const Command *command);

// Marks a command's error as wrong usage.
static inline Error *usage_error(int *status, Error *error) {
    if (error)
        *status = STATUS_USAGE;
    return error;
}

// "spoor: MESSAGE" on standard error, safe for a terminal.
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);
