"""A perf map, a list of kernel symbols, and a jitdump with each kind of record."""

import struct
import sys
from pathlib import Path


def record(kind, body):
    return struct.pack("<IIQ", kind, 16 + len(body), 5) + body


folder = Path(sys.argv[1])
(folder / "map").write_text("1000 20 first one\n0x1010 8 second\r\n")
(folder / "kallsyms").write_text("ffff1000 T _stext\nffff2000 t probe\t[module]\nffff3000 d data\n")
(folder / "dump").write_bytes(
    struct.pack("<III28x", 0x4A695444, 1, 40)
    + record(2, struct.pack("<QQQII", 0x1000, 1, 0x1000, 3, 0) + b"file\0")
    + record(0, struct.pack("<16xQQQ", 0x1000, 16, 1) + b"name\0")
    + record(1, struct.pack("<24xQQQ", 0x2000, 16, 1)))
