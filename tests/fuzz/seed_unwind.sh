#!/bin/sh
# Real CFI, with expressions in it, and real code.
/usr/bin/python3 tests/fuzz/seed_go_table.py "$1"
gcc -O2 -D_GNU_SOURCE -o "$1/program" tests/programs/frames.c
objcopy -O binary -j .eh_frame "$1/program" "$1/cfi"
objcopy -O binary -j .text "$1/program" "$1/code"
rm "$1/program"
