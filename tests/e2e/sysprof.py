"""Sysprof captures, through Sysprof's own library where that knows the frame."""

import ctypes
import os
import struct
import subprocess
from collections import Counter
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import pytest

SAMPLE, MAP, PROCESS, JITMAP, MARK, FILE_CHUNK, STACK_USER = 2, 3, 4, 7, 10, 13, 18
KERNEL, USER = 2**64 - 128, 2**64 - 512
HEADER_SIZE = 256


def call(name, result, *arguments):
    """Arguments that are not ctypes values are pointers."""
    function = getattr(ctypes.CDLL("libsysprof-4.so"), "sysprof_" + name)
    function.restype = result
    return function(*(c_void_p(each) if isinstance(each, int) else each for each in arguments))


class Writer:
    """Sysprof's writer. Each frame is a microsecond later than the last, unless told its time."""

    def __init__(self, path):
        self.writer = call("capture_writer_new", c_void_p, bytes(path), c_size_t(0))
        self.time = 10**9

    def __enter__(self):
        return self

    def __exit__(self, *_):
        call("capture_writer_unref", None, self.writer)

    def add(self, kind, pid, *fields, time=None):
        self.time += 1000
        assert call("capture_writer_add_" + kind, c_bool, self.writer, c_int64(time or self.time),
                    c_int(0), c_int(pid), *fields)

    def sample(self, pid, *addresses, **when):
        self.add("sample", pid, c_int(pid), (c_uint64 * len(addresses))(*addresses),
                 c_int(len(addresses)), **when)

    def map(self, pid, start, end, offset, path, inode=0, **when):
        self.add("map", pid, *map(c_uint64, (start, end, offset, inode)), bytes(path), **when)

    def token(self, name):
        return call("capture_writer_add_jitmap", c_uint64, self.writer, name)

    def file(self, path, contents):
        for offset in range(0, len(contents), 100):
            chunk = contents[offset:offset + 100]
            self.add("file", -1, path, c_bool(offset + 100 >= len(contents)), chunk,
                     c_size_t(len(chunk)))


def symbol_file(*symbols):
    """The embedded table of (pid, start, end, name)."""
    rows, names = b"", b""
    for pid, start, end, name in sorted(symbols):
        rows += struct.pack("<QQII8x", start, end, pid, 32 * (len(symbols) + 1) + len(names))
        names += name + b"\0"
    return rows + bytes(32) + names


def stacks_in_library(path):
    """Stacks, outermost first, as Sysprof's library reads them and names them from the capture."""
    reader = call("capture_reader_new", c_void_p, bytes(path))
    assert reader
    resolvers = [call(f"{kind}_symbol_resolver_new", c_void_p) for kind in ("capture", "jitmap")]
    for resolver in resolvers:
        call("symbol_resolver_load", None, resolver, reader)
        call("capture_reader_reset", c_bool, reader)

    def name(pid, address):
        found = (call("symbol_resolver_resolve_with_context", c_char_p, resolver, c_uint64(0),
                      c_int(pid), c_int(3), c_uint64(address), ctypes.byref(c_int()))
                 for resolver in resolvers)
        return next(filter(None, found), b"%#x" % address).decode()

    stacks, kind = Counter(), c_int()
    while call("capture_reader_peek_type", c_bool, reader, ctypes.byref(kind)):
        if kind.value != SAMPLE:
            assert call("capture_reader_skip", c_bool, reader)
            continue
        at = call("capture_reader_read_sample", c_void_p, reader)
        frame = ctypes.string_at(at, ctypes.c_uint16.from_address(at).value)
        pid = struct.unpack_from("<i", frame, 4)[0]
        stacks[tuple(name(pid, address) for address in reversed(addresses_of(frame))
                     if address not in (KERNEL, USER))] += 1
    return stacks


def header(order="<"):
    return (b"\x5e\x97\xca\xfd" + struct.pack(order + "BB2x64sqq", 1, order == "<",
                                              b"2026-01-01T00:00:00Z", 10**9, 0)).ljust(256, b"\0")


def frame(kind, pid, body, order="<", time=2 * 10**9):
    body += bytes(-len(body) % 8)
    return struct.pack(order + "HhiqB7x", 24 + len(body), 1, pid, time, kind) + body


def frames_of(capture, order="<"):
    frames, offset = [], HEADER_SIZE
    while offset < len(capture):
        frames.append(capture[offset:offset + struct.unpack_from(order + "H", capture, offset)[0]])
        offset += len(frames[-1])
    return frames


def addresses_of(sample, order="<"):
    assert sample[16] == SAMPLE
    return list(struct.unpack_from(f"{order}{struct.unpack_from(order + 'H', sample, 24)[0]}Q",
                                   sample, 32))


class RawStack:
    """A running tests/programs/raw_stack.c, and the frames that describe it."""

    def __init__(self, start, build, depth=1):
        if os.uname().machine != "x86_64":
            pytest.skip("the program that gives its own registers is for x86-64")
        self.process = start(build("raw_stack.c"), depth, stdin=subprocess.PIPE,
                             stdout=subprocess.PIPE, text=True)
        self.pid = self.process.pid
        registers, stack, callers = (self.process.stdout.readline() for _ in range(3))
        self.registers = [int(word, 16) for word in registers.split()]
        self.stack = bytes.fromhex(stack)
        self.chain = [self.registers[8], *(int(word, 16) for word in callers.split())]
        self.maps = []
        for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines():
            span, rights, offset, _, _, *path = line.split()
            if "x" in rights and path[0].startswith("/"):
                self.maps.append((*(int(word, 16) for word in (*span.split("-"), offset)),
                                  Path(path[0])))

    def end(self):
        self.process.communicate()

    def description(self, order="<"):
        return frame(PROCESS, self.pid, b"/opt/raw_stack --password=hunter2\0", order) + b"".join(
            frame(MAP, self.pid, struct.pack(order + "4Q", *place, 0) + bytes(path) + b"\0", order)
            for *place, path in self.maps)

    def sample(self, order="<", size=None, registers=None):
        stack, registers = self.stack[:size], registers or self.registers
        return frame(STACK_USER, self.pid, struct.pack(order + "Qi4x", len(stack), self.pid) + stack
                     + struct.pack(f"{order}II{len(registers)}Q", len(registers), 2, *registers),
                     order)
