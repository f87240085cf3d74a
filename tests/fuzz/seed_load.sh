#!/bin/sh
# A small profile of each kind. Where perf may not record, the exported perf.data has to do.
for format in spoor folded pprof sysprof perf; do
    build/spoor export tests/data/version1.spoor -f $format -o "$1/$format"
done
record="perf record -q -N --no-bpf-event -e cpu-clock:u -F 3000 --call-graph dwarf,512"
$record -o "$1/file" true || true
$record -z -o "$1/compressed" true || true
$record -o - true >"$1/pipe" || true
