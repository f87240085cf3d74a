// Names from an ELF file and its debug data.
#pragma once

#include "object/finder.h"
#include "symbols/name_source.h"

// Retains its arguments.
NameSource *elf_names_create(Object *object, Finder *finder);
