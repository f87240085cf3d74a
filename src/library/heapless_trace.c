#include "library/heapless_trace.h"

#include <libiberty/demangle.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cursor.h"
#include "library/capture/loaded.h"
#include "library/capture/raw_file.h"
#include "library/trace_text.h"
#include "symbols/demangle.h"

enum { FRAMES_SHOWN = 128 };

// glibc formats strings and integers without allocating.
void line_add(Line *line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line->text + line->length, sizeof line->text - line->length, format, arguments);
    va_end(arguments);
    line->length = strlen(line->text);
}

void line_write(Line *line, int fd) {
    for (char *letter = line->text; *letter; letter++)
        *letter = *letter >= ' ' && *letter <= '~' ? *letter : '?';
    line->text[line->length] = '\n';
    syscall(SYS_write, fd, line->text, line->length + 1); // not a cancellation point
}

static Bytes contents_of(Bytes file, const Elf64_Shdr *section) {
    return bytes_slice(file, section->sh_offset, section->sh_size);
}

static bool is_same_build(Bytes file, const Loaded *object) {
    BuildId id = {};
    Elf64_Shdr section;
    for (size_t number = 0; !id.size && raw_file_section(file, number, &section); number++) {
        if (section.sh_type == SHT_NOTE)
            id = build_id_of(build_id_in_notes(contents_of(file, &section), section.sh_addralign));
    }
    BuildId loaded = build_id_of(loaded_build_id(object));
    return build_id_equal(&id, &loaded);
}

static const char *function_at(Bytes file, uint64_t address) {
    Elf64_Shdr section;
    for (size_t number = 0; raw_file_section(file, number, &section); number++) {
        if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM)
            continue;
        for (Cursor cursor = cursor_over(contents_of(file, &section)); cursor_left(&cursor);) {
            Elf64_Sym symbol;
            cursor_copy(&cursor, &symbol, sizeof symbol);
            if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
                address - symbol.st_value < symbol.st_size)
                return raw_file_string(file, section.sh_link, symbol.st_name);
        }
    }
    return "??";
}

static void add_piece(const char *piece, size_t length, void *line) {
    line_add(line, "%.*s", (int)length, piece);
}

static void add_function(Line *line, const Loaded *object, uint64_t address) {
    SCOPED(raw_file_unmap)
    Bytes file = raw_file_map(loaded_is_program(object) ? PROGRAM_PATH : object->map->l_name);
    const char *symbol = is_same_build(file, object) ? function_at(file, address) : "??";
    Line stem = {};
    add_piece(symbol, symbol_stem_length(symbol), &stem);
    if (!cplus_demangle_v3_callback(stem.text, DMGL_PARAMS, add_piece, line))
        line_add(line, "%s", stem.text);
}

void heapless_trace_print(int fd, const ucontext_t *context, bool with_functions) {
    char link[256] = "";
    const char *program = readlink(PROGRAM_PATH, link, sizeof link - 1) > 0 ? link : "program";
    void *frames[FRAMES_SHOWN + 1];
    size_t count = (size_t)spoor_backtrace_context(context, frames, COUNT_OF(frames));
    for (size_t number = 0; number < MIN(count, FRAMES_SHOWN); number++) {
        uint64_t pc = (uintptr_t)frames[number];
        Loaded object;
        uint64_t address = pc - (number > 0);
        Line line = {};
        line_add(&line, FRAME_HEAD, number, pc);
        if (loaded_find(address, &object) && with_functions)
            add_function(&line, &object, address - object.map->l_addr);
        else
            line_add(&line, "??");
        if (object.map)
            line_add(&line, " (%s" FRAME_OFFSET,
                     loaded_is_program(&object) ? program : object.map->l_name,
                     address - object.map->l_addr);
        line_write(&line, fd);
    }
    if (count > FRAMES_SHOWN)
        syscall(SYS_write, fd, TRUNCATED_LINE, strlen(TRUNCATED_LINE));
}
