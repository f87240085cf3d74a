// The subcommands, in the order that help lists them. NAME_command is defined in cli/NAME.c.
#pragma once

#include "cli/command.h"

// clang-format off
#define FOR_EACH_COMMAND(X) \
    X(record) \
    X(report) \
    X(info) \
    X(diff) \
    X(top) \
    X(view) \
    X(export) \
    X(merge) \
    X(stack) \
    X(crxprof) \
    X(eu_stacktrace) \
    X(symbolize) \
    X(serve) \
    X(doctor) \
    /* end */
// clang-format on

#define DECLARE_COMMAND(name) extern const Command name##_command;
FOR_EACH_COMMAND(DECLARE_COMMAND)

// Ends with null.
extern const Command *const all_commands[];
