#include <ctype.h>
#include <stdio.h>
#include <unistr.h>

#include "base/text.h"
#include "manual.h"

// Prints text so that roff takes none of it as markup. `Quoted` words become bold.
static void put_text(const char *text, size_t length) {
    bool bold = false;
    for (size_t at = 0; at < length;) {
        ucs4_t letter;
        bool starts_line = at == 0 || text[at - 1] == '\n';
        at += (size_t)u8_mbtouc(&letter, (const uint8_t *)text + at, length - at);
        if (letter == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", stdout);
        else if (letter == '-')
            fputs("\\-", stdout);
        else if (letter == '\\')
            fputs("\\e", stdout);
        else if (letter == '\'')
            fputs("\\(aq", stdout);
        else if (letter == '|')
            fputs("|\\:", stdout);
        else if (letter > 0x7f)
            printf("\\[u%04X]", letter);
        else
            printf("%s%c", starts_line && letter == '.' ? "\\&" : "", (char)letter);
    }
}

// Prints `markup` with each % replaced by the next text.
#define PUT(markup, ...) put_markup(markup, (const char *[]){__VA_ARGS__})
static void put_markup(const char *markup, const char **texts) {
    for (; *markup; markup++) {
        if (*markup != '%') {
            putchar(*markup);
            continue;
        }
        put_text(*texts, strlen(*texts));
        texts++;
    }
}

static void begin_page(const char *prefix, const char *name, const char *section,
                       const char *summary) {
    PUT(".TH \"%%\" % \"\" \"spoor %\" \"spoor manual\"\n.nh\n.ad l\n.SH NAME\n%% \\- %\n", prefix,
        name, section, SPOOR_VERSION, prefix, name, summary);
}

void write_main_page(void) {
    begin_page("", "spoor", "1", "show where a program spends its time, with whole call stacks");
    puts(".SH SYNOPSIS\n\\fBspoor\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
         ".SH DESCRIPTION\n"
         "spoor is a sampling profiler for binaries as they ship: optimised, stripped and without\n"
         "frame pointers. Start with \\fBspoor record \\-\\-\\fR \\fIPROGRAM\\fR, then read the\n"
         "profile with \\fBspoor report\\fR or \\fBspoor view\\fR.\n"
         ".SH COMMANDS");
    for (const Command *const *command = all_commands; *command; command++)
        PUT(".TP\n\\fBspoor\\-%\\fR(1)\n%\n", (*command)->name, (*command)->summary);
    puts(".SH OPTIONS\n"
         ".TP\n\\fB\\-h\\fR, \\fB\\-\\-help\\fR\nlist the commands; after a command, its options\n"
         ".TP\n\\fB\\-\\-version\\fR\nprint the version\n"
         ".SH EXIT STATUS\n"
         "0 for success, 1 for failure and 2 for wrong usage, unless a command says otherwise.\n"
         ".SH ENVIRONMENT\n.TP\n.B SPOOR_CACHE\nthe absolute path of the cache, or \\fBoff\\fR\n"
         ".SH FILES\n.TP\n.I profile.spoor\nthe profile that is written and read if none is named\n"
         ".TP\n.I ~/.cache/spoor\nthe cache of inflated debug data, which may be deleted\n"
         ".SH SEE ALSO\n\\fBspoor\\fR(3), \\fBperf\\fR(1)");
}

static void put_option(const Option *option) {
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    PUT(option->value ? "\\fB\\-\\-%\\fR \\fI%\\fR\n" : "\\fB\\-\\-%\\fR\n", option->name,
        option->value);
    PUT("%\n", option->help);
}

void write_command_page(const Command *command) {
    begin_page("spoor-", command->name, "1", command->summary);
    PUT(".SH SYNOPSIS\n\\fBspoor %\\fR [OPTIONS] %\n.SH DESCRIPTION\n%\n.SH OPTIONS\n",
        command->name, command->operands, command->description);
    for (const OptionGroup *group = command->groups; group->options; group++) {
        if (strcmp(group->title, "Options") != 0)
            PUT(".SS %\n", group->title);
        for (const Option *option = group->options; option->name; option++)
            put_option(option);
    }
    PUT(".SH EXAMPLES\n.EX\n%\n.EE\n.SH SEE ALSO\n\\fBspoor\\fR(1)\n", command->examples);
}

// The header is paragraphs of comments and declarations. "// # Title" starts a section.
void write_library_page(char *header) {
    begin_page("", "spoor", "3", "backtraces, crash reports and the unwinding of saved stacks");
    puts(".SH SYNOPSIS\n.B #include <spoor/spoor.h>\n.SH DESCRIPTION");
    for (char *line; (line = strsep(&header, "\n"));) {
        if (text_starts_with(line, "// # ")) {
            PUT(".SS %\n", line + strlen("// # "));
        } else if (text_starts_with(line, "// ")) {
            PUT("%\n", line + strlen("// "));
            if (header && *header == '\n')
                puts(".PP");
        } else if (isalpha(*line) && !text_starts_with(line, "extern")) {
            PUT(".IP \"\" 4\n.EX\n%\n", line);
            while (header && *header != '\n')
                PUT("%\n", strsep(&header, "\n"));
            puts(".EE\n.PP");
        }
    }
    puts(".SH SEE ALSO\n\\fBspoor\\fR(1), \\fBbacktrace\\fR(3)");
}
