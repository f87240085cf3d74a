#include <stdio.h>

#include "base/text.h"
#include "manual.h"

// What a word is, judging by its name in the help.
typedef enum { WORD_OTHER, WORD_FILE, WORD_FOLDER, WORD_PID, WORD_CHOICE, WORD_COMMAND } WordKind;

static WordKind kind_of_name(const char *name) {
    static const struct {
        const char *part;
        WordKind kind;
    } parts[] = {{"FILE", WORD_FILE}, {"OUT", WORD_FILE},     {"ELF", WORD_FILE},
                 {"PATH", WORD_FILE}, {"OLD NEW", WORD_FILE}, {"DIR", WORD_FOLDER},
                 {"PID", WORD_PID}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strstr(name, parts[i].part))
            return parts[i].kind;
    }
    return WORD_OTHER;
}

static WordKind kind_of_value(const Option *option) {
    return strchr(option->value, '|') ? WORD_CHOICE : kind_of_name(option->value);
}

static WordKind kind_of_operands(const Command *command) {
    return command->runs_command ? WORD_COMMAND : kind_of_name(command->operands);
}

static void put_choices(const char *choices) {
    for (; *choices; choices++)
        putchar(*choices == '|' ? ' ' : *choices);
}

// The first clause of a help text, for use inside single quotes, with `special` characters escaped.
static void put_hint(const char *text, const char *special) {
    for (; *text && *text != ';'; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static const char *const bash_kinds[] = {"other", "file", "folder", "pid", "", "command"};

static void put_bash_command(const Command *command) {
    printf("    %s)\n        operands=%s options='--help", command->name,
           bash_kinds[kind_of_operands(command)]);
    FOR_EACH_OPTION(option, command) {
        printf(" --%s", option->name);
    }
    printf("'\n        values=(");
    FOR_EACH_OPTION(option, command) {
        if (!option->value)
            continue;
        WordKind kind = kind_of_value(option);
        const char *value = kind == WORD_CHOICE ? option->value : bash_kinds[kind];
        printf(" [--%s]='%s'", option->name, value);
        if (option->letter)
            printf(" [-%c]='%s'", option->letter, value);
    }
    puts(" ) ;;");
}

void write_bash_completion(void) {
    printf("_spoor() {\n"
           "    local cur=${COMP_WORDS[COMP_CWORD]} operands=other options kind word i\n"
           "    local -A values\n"
           "    local commands='");
    for (const Command *const *command = all_commands; *command; command++)
        printf("%s ", (*command)->name);
    puts("help'\n"
         "    COMPREPLY=()\n"
         "    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then\n"
         "        [[ $cur == -* ]] && commands='--help --version'\n"
         "        mapfile -t COMPREPLY < <(compgen -W \"$commands\" -- \"$cur\")\n"
         "        return\n"
         "    fi\n"
         "    case ${COMP_WORDS[1]} in");
    for (const Command *const *command = all_commands; *command; command++)
        put_bash_command(*command);
    puts("    esac\n"
         "    # Bash splits --name=value and sched:switch into three words each.\n"
         "    for ((i = 2; i <= COMP_CWORD; i++)); do\n"
         "        word=${COMP_WORDS[i]}\n"
         "        if [[ $word == [=:] ]]; then\n"
         "            kind=${kind:-other}\n"
         "            ((i < COMP_CWORD)) || cur=\n"
         "        elif [[ $operands == command && -z $kind && $word != -* ]]; then\n"
         "            declare -F _command_offset >/dev/null && _command_offset $i && return\n"
         "            ((i == COMP_CWORD)) && kind=command || kind=file\n"
         "            break\n"
         "        elif ((i < COMP_CWORD)); then\n"
         "            [[ -z $kind && $word == -* ]] && kind=${values[$word]-} || kind=\n"
         "        fi\n"
         "    done\n"
         "    local how=(-W '')\n"
         "    [[ -z $kind && $cur == -* ]] && kind=$options\n"
         "    case ${kind:=$operands} in\n"
         "    file) how=(-f) ;;\n"
         "    folder) how=(-d) ;;\n"
         "    command) how=(-c) ;;\n"
         "    pid) how=(-W \"$(cd /proc && echo [0-9]*)\") ;;\n"
         "    other) ;;\n"
         "    *) how=(-W \"${kind//|/ }\") ;;\n"
         "    esac\n"
         "    [[ ${how[0]} == -W ]] || compopt -o filenames 2>/dev/null\n"
         "    mapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$cur\")\n"
         "}\n"
         "complete -F _spoor spoor");
}

static const char *const zsh_actions[] = {" ", "_files", "_files -/", "_pids", "", "_normal"};

static void put_zsh_option(const Option *option) {
    printf(" \\\n        ");
    if (option->letter)
        printf("'*'{-%c%s,--%s%s}'[", option->letter, option->value ? "+" : "", option->name,
               option->value ? "=" : "");
    else
        printf("'*--%s%s[", option->name, option->value ? "=" : "");
    put_hint(option->help, "[]:\\");
    putchar(']');
    if (option->value)
        printf(":%s:%s", option->name, zsh_actions[kind_of_value(option)]);
    if (option->value && kind_of_value(option) == WORD_CHOICE) {
        putchar('(');
        put_choices(option->value);
        putchar(')');
    }
    putchar('\'');
}

void write_zsh_completion(void) {
    puts("#compdef spoor\n\nlocal -a subcommands=(");
    for (const Command *const *command = all_commands; *command; command++) {
        printf("    '%s:", (*command)->name);
        put_hint((*command)->summary, "");
        puts("'");
    }
    puts(")\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "    _describe command subcommands\n    return\nfi\n"
         "shift words\n((CURRENT--))\ncase $words[1] in");
    for (const Command *const *command = all_commands; *command; command++) {
        printf("%s)\n    _arguments -s -S %s'--help[show the options]'", (*command)->name,
               (*command)->runs_command ? "-A '-*' " : "");
        FOR_EACH_OPTION(option, *command) {
            put_zsh_option(option);
        }
        printf(" \\\n        '*%s:operand:%s' ;;\n", (*command)->runs_command ? "::" : "",
               zsh_actions[kind_of_operands(*command)]);
    }
    puts("esac");
}

static const char *const fish_actions[] = {"",
                                           " -F",
                                           " -a '(__fish_complete_directories)'",
                                           " -a '(__fish_complete_pids)'",
                                           "",
                                           " -a '(__spoor_command)'"};

static void put_fish_option(const Command *command, const Option *option) {
    printf("complete -c spoor -n '__spoor_in %s' -l %s", command->name, option->name);
    if (option->letter)
        printf(" -s %c", option->letter);
    if (option->value)
        printf(" -%c%s", kind_of_value(option) == WORD_FILE ? 'r' : 'x',
               fish_actions[kind_of_value(option)]);
    if (option->value && kind_of_value(option) == WORD_CHOICE) {
        printf(" -a '");
        put_choices(option->value);
        putchar('\'');
    }
    printf(" -d '");
    put_hint(option->help, "\\");
    puts("'");
}

void write_fish_completion(void) {
    puts("function __spoor_in\n"
         "    set -l words (commandline -opc)\n"
         "    test \"$words[2]\" = $argv[1]\n"
         "end\n"
         "function __spoor_command\n"
         "    set -l words (commandline -opc)\n"
         "    set -l dashes (contains -i -- -- $words; or count $words)\n"
         "    set -e words[1..$dashes]\n"
         "    set -l line (string escape -- $words) (commandline -ct)\n"
         "    string match -qv -- '-*' \"$line\"; and complete --do-complete=\"$line\"\n"
         "end\n"
         "complete -c spoor -f\n"
         "complete -c spoor -l help -d 'show the options'");
    for (const Command *const *command = all_commands; *command; command++) {
        printf("complete -c spoor -n __fish_use_subcommand -a %s -d '", (*command)->name);
        put_hint((*command)->summary, "\\");
        puts("'");
        if (kind_of_operands(*command) != WORD_OTHER)
            printf("complete -c spoor -n '__spoor_in %s'%s\n", (*command)->name,
                   fish_actions[kind_of_operands(*command)]);
        FOR_EACH_OPTION(option, *command) {
            put_fish_option(*command, option);
        }
    }
}
