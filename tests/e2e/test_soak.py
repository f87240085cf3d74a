"""A short form of the benchmarks' soak."""

import runpy

from harness import ROOT, SPOOR, Profile
from puppets import own_cgroup

soak = runpy.run_path(str(ROOT / "bench" / "soak.py"))["soak"]


def test_dead_processes_and_unused_binaries_are_let_go(build, scratch, need_source):
    need_source("bpf")
    short_lives = build(ROOT / "bench" / "workloads" / "short_lives.c")
    with own_cgroup() as group:
        footprints = soak(SPOOR, short_lives, group, scratch, 20000, "500ms")
    early, late = footprints[:6], footprints[6:]
    assert max(each.memory for each in late) < max(each.memory for each in early) + 4e6, footprints
    assert min(each.descriptors for each in late) <= early[0].descriptors, footprints
    assert Profile(scratch / "series").count("_start", "main") > 50
