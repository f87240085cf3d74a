"""Writes a small BTF file, with a struct that has a nameless member."""

import struct
import sys
from pathlib import Path

NAMES = b"\0task_struct\0flags\0mm\0"
STRUCT = 4 << 24
types = struct.pack("<9I", 1, STRUCT | 2, 16, 13, 0, 0, 0, 2, 64)
types += struct.pack("<6I", 0, STRUCT | 1, 8, 19, 0, 0)
header = struct.pack("<HBB5I", 0xeb9f, 1, 0, 24, 0, len(types), len(types), len(NAMES))
(Path(sys.argv[1]) / "small").write_bytes(header + types + NAMES)
