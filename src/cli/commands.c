#include "cli/commands.h"

#define LIST_COMMAND(name) &name##_command,
const Command *const all_commands[] = {FOR_EACH_COMMAND(LIST_COMMAND) nullptr};
