"""Debug data gives the same answers however it is packaged, and a wrong file gives none."""

import lzma
import os
import shutil
import socket
import struct
from pathlib import Path

import pytest

from harness import PROGRAMS, SPOOR, Profile, run, spoor
from naming import addresses_in, build_id_of, symbolize, symbols_of

FUNCTIONS = ("outer", "unlikely", "main")


@pytest.fixture(autouse=True)
def own_caches(scratch, monkeypatch):
    (scratch / "home").mkdir()
    monkeypatch.setenv("HOME", str(scratch / "home"))
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(scratch / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


class Packaged:
    """A copy of a program that a test takes apart, and the answers that it gave when whole."""

    def __init__(self, whole, folder):
        self.whole = whole
        self.path = Path(shutil.copy(whole, folder))
        self.addresses = addresses_in(whole, *FUNCTIONS)
        self.expected = symbolize(whole, self.addresses)
        assert {"inner", "middle"} < self.expected.functions()

    def split_off(self, debug_file, link=False):
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", "--only-keep-debug", self.path, debug_file)
        run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, self.path)
        return debug_file

    def ask(self, *options, **how):
        return symbolize(self.path, self.addresses, *options, **how)

    def by_id(self, folder, suffix=".debug"):
        build_id = build_id_of(self.whole)
        return folder / ".build-id" / build_id[:2] / (build_id[2:] + suffix)


@pytest.fixture
def program(build, scratch):
    return Packaged(build("inlined.c", "-g"), scratch)


@pytest.mark.parametrize("place", ["inlined.debug", ".debug/inlined.debug"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_link(build, scratch, place, build_id):
    program = Packaged(build("inlined.c", "-g", f"-Wl,--build-id={build_id}"), scratch)
    debug_file = program.split_off(scratch / place, link=True)
    assert program.ask() == program.expected
    assert str(debug_file) in program.ask().origin

    other = build("inlined.c", "-g", "-O1", f"-Wl,--build-id={build_id}")
    run("objcopy", "--only-keep-debug", other, debug_file)
    assert program.ask().functions() == {"??"}

    debug_file.unlink()
    os.mkfifo(debug_file)
    assert "stripped" in program.ask().origin


def test_folders_and_caches(program, scratch):
    debug_file = program.split_off(scratch / "kept")
    assert program.ask().functions() == {"??"}
    folder = scratch / "folder"
    for place, options in [
        (program.by_id(folder), ["--debug-dir", folder]),
        (folder / "any" / "name", ["--debug-dir", folder]),
        (program.by_id(folder / "usr/lib/debug"), ["--sysroot", folder]),
        (program.by_id(scratch / "home/.debug", "/debug"), []),
        (scratch / "cache" / build_id_of(program.whole) / "debuginfo", []),
    ]:
        place.parent.mkdir(parents=True, exist_ok=True)
        debug_file = debug_file.rename(place)
        assert program.ask(*options) == program.expected, place
    refusal = spoor("symbolize", "-e", program.path, "--debug-dir", scratch / "none", status=1)
    assert "--debug-dir" in refusal.stderr


def test_mini_debug_info(program, scratch):
    mini = program.split_off(scratch / "mini")
    run("objcopy", "--strip-debug", mini)
    (scratch / "mini.xz").write_bytes(lzma.compress(mini.read_bytes()))
    run("objcopy", "--add-section", f".gnu_debugdata={scratch}/mini.xz", program.path)
    chains = program.ask()
    assert [chain[0][0] for chain in chains] == [chain[-1][0] for chain in program.expected]
    assert "MiniDebugInfo" in chains.origin


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(program, method):
    run("objcopy", f"--compress-debug-sections={method}", program.path)
    assert program.path.stat().st_size < program.whole.stat().st_size
    assert program.ask() == program.expected


def test_a_decompression_bomb_is_refused(program):
    run("objcopy", "--compress-debug-sections=zlib", program.path)
    row = run("readelf", "-SW", program.path).stdout.split(".debug_info")[1].split()
    with open(program.path, "r+b") as file:
        file.seek(int(row[2], 16) + 8)
        file.write(struct.pack("<Q", 1 << 40))
    chains = program.ask()
    assert chains.functions() == set(FUNCTIONS)
    assert "limit" in chains.origin


@pytest.mark.parametrize("options", [[], ["--relative"], ["--dwarf-5"]])
def test_dwz(build, program, scratch, options):
    second = shutil.copy(build("inlined.c", "-g", "-O3"), scratch / "second")
    run("dwz", *options, "-m", scratch / "shared.dwz", program.path, second)
    assert program.ask() == program.expected

    (scratch / "shared.dwz").unlink()
    chains = program.ask()
    assert "shared.dwz is missing" in chains.origin
    assert set(FUNCTIONS) <= chains.functions() < program.expected.functions()


def compile_units(folder, compilers, *flags):
    """A program of two units, of which the one that matters comes second."""
    folder.mkdir()
    for compiler, source in zip(compilers, ["exports", "inlined"]):
        run(compiler, "-O2", "-ffunction-sections", *flags, "-c", PROGRAMS / f"{source}.c",
            cwd=folder)
    run(compilers[1], *flags, "-o", "program", "exports.o", "inlined.o", cwd=folder)
    return folder / "program"


def ask_all(program, *options):
    return symbolize(program, addresses_in(program, "hidden", *FUNCTIONS), *options)


@pytest.mark.parametrize("compiler, version, packer", [
    ("gcc", 4, "dwp"), ("gcc", 5, None), ("clang", 4, "llvm-dwp"), ("clang", 5, "llvm-dwp"),
])
def test_split_dwarf(scratch, compiler, version, packer):
    """No packer in Debian 12 handles gcc's DWARF 5."""
    expected = ask_all(compile_units(scratch / "whole", [compiler] * 2, f"-gdwarf-{version}"))
    program = compile_units(scratch / "split", [compiler] * 2, f"-gdwarf-{version}",
                            "-gsplit-dwarf")
    assert "inner" in expected.functions()
    assert ask_all(program) == expected

    program = program.parent.rename(scratch / "moved") / "program"
    assert ask_all(program) == expected

    parts = list(program.parent.glob("*.dwo"))
    if packer:
        run(packer, *parts, "-o", scratch / "program.dwp")
    for part in parts:
        part.unlink()
    assert "inner" not in ask_all(program).functions()
    assert ".dwo files are missing" in ask_all(program).origin
    if packer:
        assert ask_all(program, "--debug-dir", scratch) == expected


def test_a_stale_dwo_file_is_refused(scratch):
    program = compile_units(scratch / "split", ["gcc"] * 2, "-g", "-gsplit-dwarf")
    shutil.copy(program.parent / "exports.dwo", program.parent / "inlined.dwo")
    chains = symbolize(program, addresses_in(program, "outer"))
    assert chains.functions() == {"outer"}
    assert "inlined.dwo is missing or of another build" in chains.origin


def test_link_time_optimisation(scratch):
    def inlined_calls(program):
        return {tuple(chain) for chain in symbolize(program, addresses_in(program, "outer"))}

    plain = compile_units(scratch / "plain", ["gcc"] * 2, "-g")
    optimised = compile_units(scratch / "lto", ["gcc"] * 2, "-g", "-flto")
    assert inlined_calls(optimised) == inlined_calls(plain)


def test_units_that_aranges_leaves_out(scratch):
    program = compile_units(scratch / "mixed", ["gcc", "clang"], "-g")
    expected = ask_all(program)
    assert all(chain[-1][1] != "??" for chain in expected)
    run("objcopy", "-R", ".debug_aranges", program)
    assert ask_all(program) == expected


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("version", [4, 5])
def test_discarded_functions_are_ignored(build, linker, version):
    flags = [f"-gdwarf-{version}", "-ffunction-sections", f"-fuse-ld={linker}"]
    whole, collected = build("inlined.c", *flags), build("inlined.c", *flags, "-Wl,--gc-sections")
    assert symbols_of(whole)["unused"][1] > symbols_of(collected)["outer"][0]
    assert "unused" not in symbols_of(collected)
    assert symbolize(collected, addresses_in(collected, "_start", *FUNCTIONS)) == symbolize(
        whole, addresses_in(whole, "_start", *FUNCTIONS))


def test_downloads_happen_only_on_request(program, scratch):
    program.split_off(scratch / "served" / "inlined.debug")
    refusal = spoor("symbolize", "-e", program.path, "--debuginfod", status=1)
    assert "DEBUGINFOD_URLS" in refusal.stderr
    # The server listens on every interface, so it gets a network of its own.
    if run("unshare", "-rn", "true", status=None).returncode:
        pytest.skip("cannot make a network namespace")
    script = f"""
        ip link set lo up
        debuginfod -p 8002 -d :memory: -F served > server.log 2>&1 &
        trap "kill $!" EXIT
        export DEBUGINFOD_URLS=http://127.0.0.1:8002
        until DEBUGINFOD_CACHE_PATH=probe debuginfod-find debuginfo {build_id_of(program.whole)}; do
            rm -rf probe; sleep 0.05
        done > /dev/null
        "$@" > unasked
        "$@" --debuginfod > asked
    """
    run("unshare", "-rn", "sh", "-ec", script, "sh", SPOOR, "symbolize", "-e", program.path,
        hex(symbols_of(program.whole)["main"][0]), cwd=scratch)
    assert (scratch / "unasked").read_text() == "??\n??:0\n"
    assert "main\n" in (scratch / "asked").read_text()
    assert program.ask() == program.expected


def test_a_silent_server_is_given_up_on(program, scratch, monkeypatch):
    program.split_off(scratch / "kept")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("DEBUGINFOD_MAXTIME", "1")
        chains = program.ask("--debuginfod", timeout=25)
    assert chains.functions() == {"??"}
    assert "took too long" in chains.origin


def test_a_profile_takes_missing_names_when_it_is_read(program, scratch, record):
    program.split_off(scratch / "later" / "inlined.debug")
    profile = record(program.path, 0.2)
    assert not profile.count("outer")
    program.path.unlink()
    named = Profile(profile.path, "--debug-dir", scratch / "later")
    assert named.count("main", "outer", "middle", "inner") > 20


def test_the_binaries_of_a_perf_data_are_found_by_build_id(build, program, scratch, need_source):
    need_source("perf")
    data = scratch / "perf.data"
    run("perf", "record", "-e", "cpu-clock:u", "-F999", "-o", data, program.path, 0.2)
    moved = program.path.rename(scratch / "moved")
    shutil.copy(build("inlined.c", "-g", "-O1"), program.path)
    assert Profile(data).count("outer", "inner") > 20, "perf's cache has a copy"

    shutil.rmtree(scratch / "home" / ".debug")
    assert not Profile(data).count("outer")
    assert "another build" in spoor("info", data).stdout
    for place in (scratch / "root" / program.path.relative_to("/"), scratch / "root" / "anywhere"):
        place.parent.mkdir(parents=True, exist_ok=True)
        moved = moved.rename(place)
        assert Profile(data, "--sysroot", scratch / "root").count("outer", "inner") > 20


def test_a_whole_system_is_walked_only_for_a_lost_binary(program, scratch, need_source):
    need_source("perf")
    root = scratch / "root"
    program.split_off(root / "anywhere.debug")
    data = scratch / "perf.data"
    run("perf", "record", "-N", "-e", "cpu-clock", "-F999", "-o", data, program.path, 0.2)
    place = root / program.path.relative_to("/")
    place.parent.mkdir(parents=True)
    program.path.rename(place)
    assert Profile(data, "--sysroot", root).count("inner") > 20

    (root / "etc").mkdir()
    (root / "etc" / "os-release").touch()
    assert not Profile(data, "--sysroot", root).count("inner")
    place.unlink()
    shutil.copy(program.whole, root / "moved")
    assert Profile(data, "--sysroot", root).count("inner") > 20
