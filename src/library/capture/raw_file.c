#include "library/capture/raw_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cursor.h"

// Not open and close, which are cancellation points.
Bytes raw_file_map(const char *path) {
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return (Bytes){};
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    syscall(SYS_close, fd);
    return data == MAP_FAILED ? (Bytes){} : (Bytes){data, size};
}

void raw_file_unmap(Bytes *file) {
    if (file->data)
        munmap((void *)file->data, file->size);
}

static Elf64_Ehdr file_header(Bytes file) {
    Elf64_Ehdr header;
    Cursor cursor = cursor_over(file);
    cursor_copy(&cursor, &header, sizeof header);
    return header;
}

bool raw_file_section(Bytes file, size_t number, Elf64_Shdr *section) {
    Elf64_Ehdr header = file_header(file);
    Cursor cursor = cursor_over(file);
    cursor_seek(&cursor, header.e_shoff + number * sizeof *section);
    cursor_copy(&cursor, section, sizeof *section);
    return number < header.e_shnum && !cursor.failed;
}

const char *raw_file_string(Bytes file, size_t number, uint64_t offset) {
    Elf64_Shdr strings;
    if (!raw_file_section(file, number, &strings))
        return "";
    Cursor cursor = cursor_over(bytes_slice(file, strings.sh_offset, strings.sh_size));
    cursor_seek(&cursor, offset);
    return cursor_string(&cursor);
}

uint64_t program_eh_frame(void) {
    static _Atomic uint64_t address;
    if (address)
        return address;
    int saved = errno;
    Bytes file = raw_file_map(PROGRAM_PATH);
    size_t names = file_header(file).e_shstrndx;
    Elf64_Shdr section;
    for (size_t number = 0; raw_file_section(file, number, &section); number++) {
        if (strcmp(raw_file_string(file, names, section.sh_name), ".eh_frame") == 0)
            address = section.sh_addr;
    }
    raw_file_unmap(&file);
    errno = saved;
    return address;
}
