#include "symbols/symbolize.h"

#include <elf.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/finding.h"
#include "symbols/elf_names.h"

typedef struct {
    const char *path;
    bool print_addresses, verbose;
    bool implied; // set by addr2line's options for what is always done
    FinderOptions finding;
} Settings;

static const Option options[] = {
    {'e', "exe", "ELF", "the program or library that the addresses are in", parse_text,
     offsetof(Settings, path)},
    {'a', "addresses", nullptr, "print each address before its answer", parse_flag,
     offsetof(Settings, print_addresses)},
    {'v', "verbose", nullptr, "say at the end where the names came from", parse_flag,
     offsetof(Settings, verbose)},
    {'f', "functions", nullptr, "always on; accepted as addr2line's option", parse_flag,
     offsetof(Settings, implied)},
    {'i', "inlines", nullptr, "always on; accepted as addr2line's option", parse_flag,
     offsetof(Settings, implied)},
    {'C', "demangle", nullptr, "always on; accepted as addr2line's option", parse_flag,
     offsetof(Settings, implied)},
    {},
};

static Error *run(void *argument, char **operands, int *status) {
    const Settings *settings = argument;
    if (!settings->path)
        return usage_error(status, error_new("name the program or library with -e"));
    TRY(usage_error(status, symbolize_check_words(operands)));
    SCOPED(finder_release_scoped) Finder *finder = nullptr;
    TRY(cli_create_finder(&settings->finding, &finder));
    // Debug links count from where the file really is.
    SCOPED_FREE char *real_path = realpath(settings->path, nullptr);
    SCOPED(object_release_scoped) Object *object = nullptr;
    TRY(object_open(nullptr, real_path ?: settings->path, &object));
    if (object->type == ET_REL)
        return error_new("%s is not linked, so it has no addresses yet; give the program or "
                         "library that it went into",
                         settings->path);

    SCOPED(name_source_release_scoped) NameSource *names = elf_names_create(object, finder);
    Symbolizer symbolizer = {names, stdout, settings->print_addresses};
    Error *error = operands[0] ? symbolize_words(&symbolizer, operands)
                               : symbolize_stream(&symbolizer, STDIN_FILENO);
    if (!error && settings->verbose)
        cli_say("%s", names->ops->origin(names));
    return error;
}

const Command symbolize_command = {
    .name = "symbolize",
    .summary = "turn addresses into functions, inlined calls and lines",
    .operands = "-e ELF [ADDRESS...]",
    .description =
        "Prints the function and the file and line of each address, then those of the functions\n"
        "that it is inlined in, as `addr2line -fiC` does. Addresses are in hex, as linked. With\n"
        "none given, they are read from standard input, one a line.",
    .examples = "spoor symbolize -e ./server 0x1139 0x11f0\n"
                "spoor symbolize -e /usr/bin/python3 --debuginfod < addresses.txt",
    .groups = {{"Options", options},
               {"Finding debug files", finding_options, offsetof(Settings, finding)}},
    .settings_size = sizeof(Settings),
    .run = run,
};
