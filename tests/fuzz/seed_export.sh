#!/bin/sh
# A tiny profile of each kind. pprof is unpacked, so that changes reach its fields.
printf 'app;_start;main;work;read_[k] 3\napp;[truncated];a\\x3bb;work 2\nidle 1\n' >"$1/folded"
for format in spoor sysprof perf; do
    build/spoor export "$1/folded" -f $format -o "$1/$format"
done
build/spoor export "$1/folded" -f pprof | gzip -d >"$1/pprof"
PYTHONPATH=tests/e2e /usr/bin/python3 -c '
import struct, sys
from sysprof import *
sys.stdout.buffer.write(
    header() + frame(MAP, 1, struct.pack("<4Q", 4096, 8192, 0, 0) + b"/a\0@abcd\0")
    + frame(JITMAP, 1, struct.pack("<IQ", 1, 0xE000000000000001) + b"script\0")
    + frame(SAMPLE, 1, struct.pack("<II2Q", 2, 1, 5000, 0xE000000000000001))
    + frame(STACK_USER, 1, struct.pack("<Qi20xII17Q", 16, 1, 17, 2, *[5000] * 17)))' >"$1/raw"
