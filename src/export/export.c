#include "export/export.h"

#include <unistd.h>

#include "base/output.h"
#include "base/text.h"
#include "export/callgrind.h"
#include "export/firefox.h"
#include "export/folded.h"
#include "export/gmon.h"
#include "export/html.h"
#include "export/perf.h"
#include "export/pprof.h"
#include "export/speedscope.h"
#include "export/svg.h"
#include "export/sysprof.h"
#include "profile/spoor_file.h"

static Error *export_spoor(const Profile *profile, [[maybe_unused]] const ExportOptions *options,
                           FILE *out) {
    return spoor_file_write(profile, fileno(out));
}

// The first row that matches a file name wins, so longer endings come first.
static const ExportFormat formats[] = {
    {"spoor", {".spoor"}, .binary = true, .to_stream = export_spoor},
    {"folded", {".folded", ".collapsed", ".txt"}, .to_stream = export_folded},
    {"html", {".html", ".htm"}, .to_stream = export_html},
    {"svg", {".svg"}, .to_stream = export_svg},
    {"pprof",
     {".pprof", ".pb.gz", ".pprof.gz", ".prof"},
     .binary = true,
     .to_stream = export_pprof},
    {"callgrind", {".callgrind"}, "callgrind.out", .to_stream = export_callgrind},
    {"gmon", {".gmon"}, "gmon", .to_folder = export_gmon},
    {"sysprof", {".syscap"}, .binary = true, .to_stream = export_sysprof},
    {"perf", {".data", ".perf"}, .binary = true, .to_stream = export_perf},
    {"speedscope", {"speedscope.json", ".speedscope"}, .to_stream = export_speedscope},
    {"firefox", {".json", ".firefox"}, .to_stream = export_firefox},
};

const ExportFormat *export_format_named(const char *name) {
    for (const ExportFormat *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (strcmp(format->name, name) == 0)
            return format;
    }
    return nullptr;
}

const ExportFormat *export_format_of_path(const char *path) {
    const ExportFormat *by_beginning = nullptr;
    for (const ExportFormat *format = formats; format < formats + COUNT_OF(formats); format++) {
        for (size_t index = 0; index < COUNT_OF(format->endings); index++) {
            if (format->endings[index] && text_ends_with(path, format->endings[index]))
                return format;
        }
        if (format->beginning && text_starts_with(path_base_name(path), format->beginning))
            by_beginning = format;
    }
    return by_beginning;
}

Error *export_find_format(const char *name, const char *path, const ExportFormat **format) {
    *format = name ? export_format_named(name) : export_format_of_path(path);
    if (*format)
        return nullptr;
    SCOPED_VECTOR Buffer known = {};
    for (size_t index = 0; index < COUNT_OF(formats); index++) {
        buffer_text(&known, index ? ", " : "");
        buffer_text(&known, formats[index].name);
    }
    Error *error = name                     ? error_new("there is no format \"%s\"", name)
                   : strcmp(path, "-") == 0 ? error_new("no format was given")
                                            : error_new("cannot tell the format of %s", path);
    return error_cure(error, "give -f with one of: %s", buffer_as_string(&known));
}

Error *export_profile(const Profile *profile, const ExportFormat *format,
                      const ExportOptions *options, const char *path) {
    if (format->to_folder) {
        if (strcmp(path, "-") == 0)
            return error_new("%s is a folder of files; name it with -o", format->name);
        return format->to_folder(profile, options, path);
    }
    SCOPED(output_deinit) Output output = {};
    TRY(output_open(&output, path));
    if (format->binary && isatty(fileno(output.stream)))
        return error_new("%s is not text; name a file with -o, or use a pipe", format->name);
    TRY(error_context(format->to_stream(profile, options, output.stream), "%s", path));
    return output_finish(&output);
}
