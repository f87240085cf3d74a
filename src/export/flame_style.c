#include "export/flame_style.h"

#include "base/file.h"
#include "base/text.h"
#include "report/function_name.h"

FrameKind frame_kind(const Profile *profile, CallLabel label) {
    const Module *module = call_label_module(profile, label);
    if (!module)
        return label.kind == CALL_CUT ? KIND_CUT : KIND_PROCESS;
    if (module->kind == MODULE_KERNEL)
        return KIND_KERNEL;
    if (module->kind == MODULE_JIT)
        return KIND_JIT;
    const char *file = path_base_name(module->path);
    bool is_library = text_ends_with(file, ".so") || strstr(file, ".so.") || strstr(file, "[vdso");
    return is_library ? KIND_LIBRARY : KIND_USER;
}

char *frame_short_name(const char *name, FrameKind kind) {
    if (kind == KIND_PROCESS)
        return memory_copy_string(name);
    Buffer simple = {};
    function_name_simplify(&simple, name, "<…>");
    return buffer_as_string(&simple);
}
