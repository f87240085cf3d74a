"""Reading folded text, pprof profiles and Sysprof captures."""

import gzip
import os
import random
import re
import shutil
import struct
import threading
import zlib
from collections import Counter
from ctypes import c_int

import pytest

import consumers
import sysprof
from harness import PROGRAMS, Profile, run, spoor
from naming import build_id_of
from sysprof import KERNEL, USER

FOLDED = (b"app;[broken];lex 3\napp;[truncated];parse;lex 4\napp;_start;main 1\n"
          b"app;_start;main;operator new(unsigned long) 12\n"
          b"app;_start;main;semi\\x3bcolon\\xff;vfs_write_[k] 20\n"
          b"idle 2\nkworker/0:1;kthread_[k] 5\n")
ROOT_TO_MAIN = ("_start", "__libc_start_main", "__libc_start_call_main", "main")


def folded_of(contents, *options, status=0):
    return spoor("export", "-", "-f", "folded", *options, input=contents, text=False, status=status)


def save(scratch, contents):
    (scratch / "input").write_bytes(contents)
    return scratch / "input"


@pytest.fixture
def raw(start, build):
    stack = sysprof.RawStack(start, build)
    stack.end()
    return stack


@pytest.mark.parametrize("text", [
    FOLDED, FOLDED.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + FOLDED, FOLDED.rstrip(),
    b"\n \n" + FOLDED.replace(b"\n", b"\n\n"), re.sub(rb" (\d+)\n", rb"\t\1 \n", FOLDED),
    b"# made by hand\n" + FOLDED, FOLDED.replace(b"lex 4", b"lex 1\napp;[truncated];parse;lex 3.0"),
    b"".join(reversed(FOLDED.splitlines(keepends=True))), FOLDED.replace(b"\n", b"\r"),
], ids=["plain", "crlf", "bom", "unended", "blank", "tabs", "comment", "repeated", "unsorted",
        "cr"])
def test_folded_text_gives_the_same_however_it_was_saved(scratch, text):
    done = folded_of(text)
    assert (done.stdout, done.stderr) == (FOLDED, b"")
    assert spoor("export", save(scratch, text), "-f", "folded", text=False).stdout == FOLDED


def test_random_folded_text_comes_back_the_same():
    choose = random.Random(5)
    words = ["a", "ab", "a b", "b_[k]", "\\x41", "\\x0a", "\\", "é", "7"]
    stacks = Counter(";".join(["app", "_start", *choose.choices(words, k=choose.randrange(7))])
                     for _ in range(3000))
    lines = [f"{stack} {count}".encode() for stack, count in stacks.items()]
    assert sorted(folded_of(b"\n".join(lines)).stdout.splitlines()) == sorted(lines)


@pytest.mark.parametrize("root", ["main", "<module> (run.py:1)", "handle"])
def test_folded_text_without_processes_loses_no_frame(scratch, root):
    text = f"{root} 25\n{root};work 75\n".encode()
    assert folded_of(text).stdout == text
    flat = spoor("report", save(scratch, text), "--flat").stdout
    assert re.search(rf"100\.0% +25\.0% +25 +{re.escape(root)}", flat), flat
    assert "work" in spoor("report", save(scratch, text), "--callees", root).stdout


@pytest.mark.parametrize("line", [b"main;work", b"main;work -3", b"main;work 1.5",
                                  b"main;work 1e99", b"main " + b"9" * 30])
def test_bad_folded_line_is_refused_by_its_number(line):
    assert b"line 3 " in folded_of(b"main 1\n\n" + line + b"\nmain 2\n", status=1).stderr


def test_folded_text_cut_short_gives_its_whole_lines():
    done = folded_of(b"main 1\nmain;wo")
    assert done.stdout == b"main 1\n" and b"byte 7" in done.stderr


@pytest.mark.parametrize("contents", [b"Dear reader,\n\nhello.\n", b"\x7fELF\2\1\1" + bytes(99),
                                      b'{"a": 1}\n'])
def test_unknown_kind_lists_the_known_ones(contents):
    message = folded_of(contents, status=1).stderr
    assert all(kind in message for kind in (b".spoor", b"Sysprof", b"pprof", b"folded"))


@pytest.fixture(scope="module")
def go_profile(binaries):
    program, path = binaries / "self_profile", binaries / "go.pprof"
    run("go", "build", "-o", program, PROGRAMS / "self_profile.go", env=consumers.GO)
    path.write_bytes(run(program, text=False).stdout)
    return path


def test_pprof_of_go_reads_as_in_pprof(scratch, go_profile):
    expected = {("self_profile", *stack): count
                for stack, count in consumers.stacks_in_pprof(go_profile).items()}
    assert any("main.spin" in stack for stack in expected)
    assert Profile(go_profile).stacks == expected
    assert Profile(go_profile, "-e", "samples").stacks == expected
    assert Profile(save(scratch, gzip.decompress(go_profile.read_bytes()))).stacks == expected
    assert b"samples, cpu" in folded_of(go_profile.read_bytes(), "-e", "heap", status=1).stderr


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(*fields):
    return b"".join(varint(number << 3) + varint(value % 2**64) if isinstance(value, int) else
                    varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def test_pprof_without_names_takes_them_from_the_binary(build):
    program = build("split.c", "-no-pie")
    address = int(re.search(r"(\w+) t twenty", run("nm", program).stdout)[1], 16)
    strings = [b"", b"samples", b"count", bytes(program), build_id_of(program).encode()]
    done = folded_of(message(
        (1, message((1, 1), (2, 2))), (2, message((1, 9), (2, 6))), (2, message((1, 9), (2, -1))),
        (3, message((1, 1), (2, 0x401000), (3, 0x402000), (4, 0x1000), (5, 3), (6, 4))),
        (4, message((1, 9), (2, 1), (3, address + 3))), *((6, text) for text in strings)))
    assert done.stdout == b"split;twenty 6\n" and b"negative" in done.stderr


def test_pprof_cut_short_gives_its_whole_samples():
    packed = spoor("export", "-", "-f", "pprof", input=FOLDED, text=False).stdout
    assert folded_of(packed).stdout == FOLDED
    done = folded_of(gzip.decompress(packed)[:-3])
    assert done.stdout == FOLDED[:FOLDED.index(b"kworker")]
    assert re.search(rb"cut short.* byte \d+", done.stderr)
    assert re.search(rb"byte \d+ is cut short", folded_of(packed[:-20], status=1).stderr)


def test_decompression_bomb_is_refused(scratch):
    packer = zlib.compressobj(9, wbits=31)
    start = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    more = packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)
    path = save(scratch, start + more * 3000 + b"\3\0" + struct.pack("<II", 0, 3001 * 2**20))
    assert "limit of 1024 MiB" in spoor("info", path, status=1).stderr


def test_other_gzipped_file_is_told_apart():
    assert b"no pprof profile" in folded_of(gzip.compress(FOLDED), status=1).stderr


@pytest.mark.parametrize("pack, ending", [(bytes, b""), (gzip.compress, b".gz")])
def test_sysprof_names_come_from_the_capture(scratch, pack, ending):
    with sysprof.Writer(scratch / "capture") as writer:
        for pid, command in ((10, b"/usr/bin/server --key=hunter2"), (11, b"client")):
            writer.add("process", pid, command)
            writer.map(pid, 0x1000, 0x9000, 0, b"/nowhere/" + command[-3:].strip(b"/"))
            writer.sample(pid, USER, 0x2010, 0x3010)
        writer.add("fork", 10, c_int(12))
        writer.sample(12, KERNEL, 0xffffffff81000110, USER, 0x2010, writer.token(b"script"), 0x3010)
        writer.sample(13, writer.token(b"second"), writer.token(b"first"))
        writer.sample(14, 0x7010, 0, 0x1234)
        writer.sample(15, 0x7010)
        writer.file(b"/proc/kallsyms" + ending, pack(
            b"ffffffff81000000 T _text\nffffffff81000100 T sys_read\nffffffff81000200 T _etext\n"))
        writer.file(b"__symbols__" + ending, pack(sysprof.symbol_file(
            *((pid, 0x3010, 0x3010, b"main") for pid in (10, 11, 12)),
            (10, 0x2000, 0x2100, b"serve"), (11, 0x2000, 0x2100, b"_Z3aski"),
            (12, 0x2000, 0x2100, b"serve"), (14, 0x7000, 0x7100, b"one"),
            (15, 0x7000, 0x7100, b"another"))))
    assert Profile(scratch / "capture").stacks == Counter([
        ("server", "main", "serve"), ("client", "main", "ask(int)"),
        ("server", "main", "script", "serve", "sys_read_[k]"), ("[pid 13]", "first", "second"),
        ("[pid 14]", "one"), ("[pid 15]", "another")])
    assert "hunter2" not in spoor("info", scratch / "capture", "--json").stdout


def test_sysprof_chains_are_named_from_files_whenever_their_maps_come(scratch, raw):
    with sysprof.Writer(scratch / "capture") as writer:
        writer.sample(7, USER, *raw.chain)
        writer.sample(8, USER, *raw.chain, time=3 * 10**9)
        writer.add("process", 7, b"raw_stack")
        writer.add("fork", 7, c_int(8))
        for *numbers, path in raw.maps:
            writer.map(7, *numbers, path, path.stat().st_ino)
            writer.map(8, *numbers, path, path.stat().st_ino)
    assert Profile(scratch / "capture").stacks == {
        ("raw_stack", *ROOT_TO_MAIN, "outer", "inner"): 2}


def test_sysprof_takes_no_names_from_another_file_at_the_same_path(scratch, raw):
    with sysprof.Writer(scratch / "capture") as writer:
        for *numbers, path in raw.maps:
            writer.map(7, *numbers, path, path.stat().st_ino + 1)
        writer.sample(7, USER, *raw.chain)
    assert Profile(scratch / "capture").count("inner") == 0
    for *_, path in raw.maps:
        (scratch / path.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, scratch / path.relative_to("/"))
    assert Profile(scratch / "capture", "--sysroot", scratch).count("inner") == 1


@pytest.mark.parametrize("order", "<>")
def test_sysprof_raw_stacks_are_unwound_from_a_file_a_pipe_and_a_fifo(scratch, raw, order):
    with_flags = [*raw.registers[:9], 0x246, *raw.registers[9:]]
    chain = struct.pack(f"{order}H2xi{len(raw.chain)}Q", len(raw.chain), raw.pid, *raw.chain)
    capture = (sysprof.header(order) + raw.description(order) + raw.sample(order)
               + raw.sample(order, registers=with_flags) + raw.sample(order, size=0)
               + sysprof.frame(sysprof.SAMPLE, raw.pid, chain, order)
               + sysprof.frame(77, 1, b"from the future", order))
    expected = ("raw_stack;[truncated];inner 1\n"
                f"raw_stack;{';'.join(ROOT_TO_MAIN)};outer;inner 3\n")
    assert folded_of(capture).stdout.decode() == expected
    assert spoor("export", save(scratch, capture), "-f", "folded").stdout == expected
    os.mkfifo(scratch / "fifo")
    threading.Thread(target=(scratch / "fifo").write_bytes, args=[capture], daemon=True).start()
    assert spoor("export", scratch / "fifo", "-f", "folded").stdout == expected


def test_sysprof_cut_short_gives_its_whole_frames(raw):
    whole = sysprof.header() + raw.description() + raw.sample()
    for rest in (raw.sample()[:1], raw.sample()[:-8], bytes(64)):
        done = folded_of(whole + rest)
        assert done.stdout.endswith(b";inner 1\n") and b"byte %d" % len(whole) in done.stderr
    assert b"byte 100" in folded_of(whole[:100], status=1).stderr


def test_sysprof_repeated_warning_is_printed_once_with_its_count(raw):
    foreign = sysprof.frame(sysprof.STACK_USER, 1, b"some later use of this type")
    done = folded_of(sysprof.header() + raw.description() + foreign * 37 + raw.sample())
    assert done.stdout.endswith(b";inner 1\n")
    assert done.stderr.count(b"type 18") == 1 and b"37" in done.stderr


def test_our_sysprof_export_comes_back_the_same():
    text = FOLDED.replace(b"idle 2\n", b"")
    capture = spoor("export", "-", "-f", "sysprof", input=text, text=False).stdout
    assert folded_of(capture).stdout == text
