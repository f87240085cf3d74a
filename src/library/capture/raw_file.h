// ELF files read with nothing but system calls, for where neither libelf nor the heap may be used.
#pragma once

#include <elf.h>

#include "base/common.h"

#define PROGRAM_PATH "/proc/self/exe"

// The whole file mapped, or nothing. These calls may change errno.
Bytes raw_file_map(const char *path);
void raw_file_unmap(Bytes *file);
// False past the last section.
bool raw_file_section(Bytes file, size_t number, Elf64_Shdr *section);
// The string at `offset` in the section with this number, or "".
const char *raw_file_string(Bytes file, size_t number, uint64_t offset);

// The link-time address of the program's .eh_frame, or 0. `gcc -static` leaves no segment for it.
uint64_t program_eh_frame(void);
