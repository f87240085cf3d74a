// Addresses to inline chains, files and lines, from DWARF 2 to 5.
//
// The reader is our own because a profile touches a small part of the debug data: it decompresses,
// parses and indexes only that part. It also opens other files only through the finder.
#pragma once

#include "base/buffer.h"
#include "object/finder.h"
#include "symbols/inline_chain.h"
#include "symbols/range_index.h"

typedef struct DwarfReader DwarfReader;

// `debug_file` has the sections, and may be `binary`. All arguments must outlive the result.
DwarfReader *dwarf_reader_create(const Object *binary, Object *debug_file, Finder *finder);
void dwarf_reader_destroy(DwarfReader *reader);

// Optional: tells what is about to be asked, so that sections are decompressed just far enough.
void dwarf_reader_expect(DwarfReader *reader, const RangeIndex *addresses);
// Fills an empty chain, or leaves it so. Its strings last as long as the reader.
void dwarf_reader_find(DwarfReader *reader, uint64_t address, InlineChain *chain);
// Adds what was missing or damaged to an origin.
void dwarf_reader_report(const DwarfReader *reader, Buffer *origin);
