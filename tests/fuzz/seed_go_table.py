"""Writes a Go table with one function into the folder given."""

import struct
import sys
from pathlib import Path

PARTS = [b"runtime.systemstack\0", bytes(4), b"a.go\0\0\0\0", b"\0\2\4\x20\x40\0\0\0",
         struct.pack("<12I4B32x", 0, 12, 256, 0, 0, 0, 0, 1, 1, 1, 3, 0, 0, 2, 0, 4)]
OFFSETS = [72 + sum(map(len, PARTS[:index])) for index in range(len(PARTS))]
HEADER = struct.pack("<IHBB8Q", 0xfffffff0, 0, 1, 8, 1, 1, 0x1000, *OFFSETS)
Path(sys.argv[1], "go").write_bytes(HEADER + b"".join(PARTS))
