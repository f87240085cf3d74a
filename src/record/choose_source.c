#include "record/choose_source.h"

#include "source/bpf/bpf_source.h"
#include "source/perf/perf_source.h"
#include "source/ptrace/ptrace_source.h"

const LiveSource live_sources[] = {
    {"bpf", bpf_source_open, ""},
    {"perf", perf_source_open, "stacks are cut at 64 KiB"},
    {"ptrace", ptrace_source_open, PTRACE_SIDE_EFFECTS},
    {},
};

Error *choose_source(const char *name, const SamplingOptions *options, Source **source,
                     char **advice) {
    bool is_auto = !name || strcmp(name, "auto") == 0;
    SCOPED(error_free_scoped) Error *latest = nullptr;
    SCOPED_VECTOR Buffer refusals = {};
    for (const LiveSource *candidate = live_sources; candidate->name; candidate++) {
        if (!is_auto && strcmp(name, candidate->name) == 0)
            return candidate->open(options, source);
        if (!is_auto)
            continue;
        Error *refusal = candidate->open(options, source);
        if (!refusal) {
            if (latest)
                *advice = memory_printf("using %s (%s), because %s", candidate->name,
                                        candidate->drawback, error_message(latest));
            return nullptr;
        }
        if (!latest || strcmp(error_message(latest), error_message(refusal)) != 0) {
            SCOPED_FREE char *line = memory_printf("%s%s: %s", latest ? ". " : "", candidate->name,
                                                   error_message(refusal));
            buffer_text(&refusals, line);
        }
        error_free(latest);
        latest = refusal;
    }
    if (!is_auto)
        return error_new("there is no source \"%s\"", name);
    return error_new("no source can sample this. %s", buffer_as_string(&refusals));
}
