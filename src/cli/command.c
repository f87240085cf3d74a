#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { FIRST_LONG_ONLY = 256, HELP_COLUMN = 28, HELP_WIDTH = 100 };

typedef struct {
    const Option *option;
    void *field;
    int code; // what getopt_long returns for it
} Binding;

typedef VECTOR(Binding) Bindings;

typedef struct {
    const Command *command;
    int argc;
    char **argv;
    void *settings;
    Bindings bindings;
    int status;
} Invocation;

void cli_say(const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    SCOPED_FREE char *clean = text_clean(message);
    fprintf(stderr, "spoor: %s\n", clean);
}

static void print_option(const Option *option) {
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s%s%s", option->name, option->value ? " " : "",
                     option->value ? option->value : "");
    for (const char *word = option->help; *word; word += strspn(word, " ")) {
        int length = (int)strcspn(word, " ");
        if (word == option->help ? column >= HELP_COLUMN : column + length >= HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", MAX(HELP_COLUMN + 1 - column, 1), "", length, word);
        word += length;
    }
    putchar('\n');
}

void command_print_help(const Command *command) {
    printf("Usage: spoor %s [OPTIONS] %s\n\n%s\n", command->name, command->operands,
           command->description);
    for (const OptionGroup *group = command->groups; group->options; group++) {
        printf("\n%s:\n", group->title);
        for (const Option *option = group->options; option->name; option++)
            print_option(option);
    }
    printf("\nExamples:\n");
    for (const char *line = command->examples; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        printf("  %.*s\n", length, line);
        line += length;
    }
}

static bool is_allowed(const char *choices, const char *text) {
    if (!strchr(choices, '|'))
        return true;
    for (const char *choice = choices; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncmp(choice, text, length) == 0)
            return true;
        choice += length;
    }
    return false;
}

static Error *apply(const Bindings *bindings, int code, const char *word) {
    VECTOR_FOR_EACH(binding, bindings) {
        const Option *option = binding->option;
        if (binding->code != code)
            continue;
        if (option->value && !is_allowed(option->value, optarg))
            return error_new("--%s is one of %s, not \"%s\"", option->name, option->value, optarg);
        return error_context(option->parse(option->value ? optarg : nullptr, binding->field),
                             "--%s", option->name);
    }
    if (code == ':')
        return error_new("%s needs a value", word);
    return optopt && !text_starts_with(word, "--") ? error_new("there is no option -%c", optopt)
                                                   : error_new("there is no option %s", word);
}

static Error *parse_options(Invocation *invocation, bool *wants_help) {
    const Command *command = invocation->command;
    SCOPED_VECTOR VECTOR(struct option) long_options = {};
    SCOPED_VECTOR Buffer letters = {};
    buffer_text(&letters, command->runs_command ? "+:h" : ":h");
    for (const OptionGroup *group = command->groups; group->options; group++) {
        for (const Option *option = group->options; option->name; option++) {
            int code = option->letter ? option->letter : FIRST_LONG_ONLY + (int)long_options.count;
            void *field = (char *)invocation->settings + group->offset + option->offset;
            VECTOR_PUSH(&invocation->bindings, (Binding){option, field, code});
            VECTOR_PUSH(&long_options,
                        (struct option){option->name, !!option->value, nullptr, code});
            if (option->letter)
                buffer_text(&letters, (char[]){option->letter, option->value ? ':' : 0, 0});
        }
    }
    VECTOR_PUSH(&long_options, (struct option){"help", no_argument, nullptr, 'h'});
    VECTOR_PUSH(&long_options, (struct option){});

    for (int code;
         (code = getopt_long(invocation->argc, invocation->argv, buffer_as_string(&letters),
                             long_options.items, nullptr)) >= 0;) {
        if (code == 'h') {
            *wants_help = true;
            break;
        }
        TRY(apply(&invocation->bindings, code, invocation->argv[optind - 1]));
    }
    return nullptr;
}

static Error *invoke(void *context) {
    Invocation *invocation = context;
    const Command *command = invocation->command;
    invocation->settings = memory_allocate(1, command->settings_size);
    if (command->defaults)
        memcpy(invocation->settings, command->defaults, command->settings_size);

    bool wants_help = false;
    TRY(usage_error(&invocation->status, parse_options(invocation, &wants_help)));
    if (wants_help) {
        command_print_help(command);
        invocation->status = command->help_status;
    } else {
        TRY(command->run(invocation->settings, invocation->argv + optind, &invocation->status));
    }
    if (fflush(stdout) != 0 || ferror(stdout))
        return error_system(errno, "cannot write to standard output");
    return nullptr;
}

int command_main(const Command *command, int argc, char **argv) {
    Invocation invocation = {.command = command, .argc = argc, .argv = argv};
    SCOPED(error_free_scoped) Error *error = memory_guard(invoke, &invocation);
    VECTOR_FOR_EACH(binding, &invocation.bindings) {
        if (binding->option->parse == parse_texts)
            VECTOR_FREE((StringVector *)binding->field);
    }
    VECTOR_FREE(&invocation.bindings);
    free(invocation.settings);
    if (!error)
        return invocation.status;
    if (invocation.status == STATUS_USAGE) {
        cli_say("%s (see spoor %s --help)", error_message(error), command->name);
        return command->usage_status ? command->usage_status : STATUS_USAGE;
    }
    cli_say("%s", error_message(error));
    int failure = command->failure_status ? command->failure_status : STATUS_FAILED;
    return invocation.status ? invocation.status : failure;
}
