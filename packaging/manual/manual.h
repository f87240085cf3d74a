// The build's generator of man pages and shell completions. Each writer prints one file.
#pragma once

#include "cli/commands.h"

void write_main_page(void);
void write_command_page(const Command *command);
// From the comments and declarations of the public header.
void write_library_page(char *header);

void write_bash_completion(void);
void write_zsh_completion(void);
void write_fish_completion(void);

#define FOR_EACH_OPTION(option, command)                                                           \
    for (const OptionGroup *group_ = (command)->groups; group_->options; group_++)                 \
        for (const Option *option = group_->options; (option)->name; (option)++)
