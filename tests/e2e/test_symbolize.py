"""`spoor symbolize`: its interface, and its answers beside llvm-symbolizer's and objdump's."""

import os
import random
import re
import shutil
import subprocess
from string import ascii_uppercase, digits

import pytest

from harness import PROGRAMS, SPOOR, run, spoor, x86_only
from naming import (LIBC, addresses_in, as_input, debug_file_of, llvm_chains, sample_addresses,
                    symbolize, symbols_of)


def assert_agrees_with_llvm(binary, addresses):
    """Where a function has several symbols, either tool may pick any of them."""
    compared = 0
    answers = zip(addresses, symbolize(binary, addresses), llvm_chains(binary, addresses))
    for address, ours, theirs in answers:
        if theirs[0][2]:
            assert ours[:-1] == theirs[:-1] and ours[-1][1:] == theirs[-1][1:], hex(address)
            compared += ours[-1][0] == theirs[-1][0] and len(ours) > 1
    assert compared > len(addresses) / 10


def test_constrained_functions_are_demangled_without_their_clauses(build):
    program = build("constrained.cpp", "-std=c++23", "-O0")
    addresses = [int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines()
                 if "Queue" in line]
    output = spoor("symbolize", "-e", program, *map(hex, addresses)).stdout
    assert set(output.splitlines()[::2]) == {
        "Queue<int>::Queue()", "int Queue<int>::push<int>(int)",
        "Queue<int>::size(this Queue<int> const&)"}


def test_a_stripped_file_without_a_build_id_gets_advice_that_can_work(build):
    program = build("split.c", "-s", "-Wl,--build-id=none")
    advice = symbolize(program, [0x1100]).origin
    assert "-Wl,--build-id" in advice and "--debuginfod" not in advice


@pytest.mark.parametrize("compiler, flags", [
    ("g++", "-gdwarf-5"), ("g++", "-gdwarf-4 -O3"), ("g++", "-gdwarf-2"), ("g++", "-g1"),
    ("g++", "-g -flto"), ("g++", "-g -gdwarf64 -fdebug-types-section"),
    ("clang++", "-gdwarf-5 -ffunction-sections"), ("clang++", "-gdwarf-4"), ("clang++-22", "-g"),
])
def test_cpp_agrees_with_llvm(build, compiler, flags):
    program = build("containers.cpp", *flags.split(), compiler=compiler)
    assert_agrees_with_llvm(program, sample_addresses(program, 3000))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ""), ("clang", ""), pytest.param("gcc", "-m32", marks=x86_only),
    ("aarch64-linux-gnu-gcc", ""),
])
def test_c_agrees_with_llvm(build, compiler, flags):
    program = build("inlined.c", "-g", *flags.split(), compiler=compiler)
    assert_agrees_with_llvm(program, addresses_in(program, "outer", "unlikely", "main"))


def test_an_inline_function_has_the_lines_of_the_copy_that_was_linked(scratch):
    for name in ("FIRST", "SECOND"):
        run("g++", "-g", "-O2", f"-D{name}", "-c", PROGRAMS / "two_copies.cpp", "-o", name,
            cwd=scratch)
    program = scratch / "program"
    run("g++", "-fuse-ld=bfd", scratch / "FIRST", scratch / "SECOND", "-o", program)
    chains = symbolize(program, addresses_in(program, "_Z6sharedi"))
    assert {chain[0][2] // 1000 for chain in chains} == {1}


def test_libc_agrees_with_llvm():
    """llvm-symbolizer doubles a relative folder, and shows glibc's internal linkage names."""
    def comparable(chain):
        inlined = [name.removeprefix("__GI_") for name, _, _ in chain[:-1]]
        return inlined, [(os.path.basename(file), line) for _, file, line in chain]

    addresses = sample_addresses(debug_file_of(LIBC), 3000)
    for ours, theirs in zip(symbolize(LIBC, addresses), llvm_chains(LIBC, addresses)):
        assert not theirs[0][2] or comparable(ours) == comparable(theirs)


def test_an_answer_does_not_depend_on_how_much_is_decompressed(monkeypatch):
    monkeypatch.setenv("SPOOR_CACHE", "off")
    addresses = sorted(sample_addresses(debug_file_of(LIBC), 2000))
    whole = symbolize(LIBC, addresses)
    for count in (1, 100, 700, 1300):
        assert symbolize(LIBC, addresses[:count]) == whole[:count]


def test_functions_go_by_the_names_that_callers_use():
    wanted = ["malloc", "free", "calloc", "read", "open", "puts", "fopen", "strtol", "_exit",
              "pthread_create", "clock_gettime", "__libc_start_main"]
    exported = {name.split("@")[0]: place for name, place in symbols_of(LIBC, "-D").items()
                if "@@" in name}
    addresses = [exported[name][0] for name in wanted]
    assert symbolize(LIBC, addresses).outermost() == wanted


def test_exported_names_are_the_same_without_debug_data(scratch):
    run("objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", LIBC, scratch / "libc.so")
    addresses = sorted(start for start, _ in symbols_of(LIBC, "-D").values())
    bare = symbolize(scratch / "libc.so", addresses)
    assert "exported symbols only" in bare.origin
    assert bare.outermost() == symbolize(LIBC, addresses).outermost()


def test_output_is_that_of_addr2line(build):
    program = build("inlined.c", "-gdwarf-4")
    words = [hex(address) for address in [*addresses_in(program, "outer", "main"), 0, 0xffffff]]
    theirs = run("addr2line", "-fiC", "-e", program, *words).stdout
    ours = spoor("symbolize", "-e", program, *words).stdout
    assert ours == theirs and "(discriminator" in ours


def test_input_may_be_untidy(build):
    program = build("inlined.c", "-g")
    address = symbols_of(program)["outer"][0]
    one = spoor("symbolize", "-e", program, hex(address)).stdout
    text = f"\ufeff{address:#x}\r\n  {address:X} \r,\n{address:016x}"
    assert spoor("symbolize", "-e", program, input=text).stdout == one * 2 + "??\n??:0\n" + one


def test_a_co_process_gets_each_answer_at_once(build, start):
    program = build("inlined.c")
    child = start(SPOOR, "symbolize", "-e", program, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                  text=True, bufsize=1)
    for name in ("outer", "main", "outer"):
        child.stdin.write(f"{symbols_of(program)[name][0]:x}\n")
        assert child.stdout.readline() + child.stdout.readline() == f"{name}\n??:?\n"


def test_wrong_use_is_explained(build, scratch):
    assert "-e" in spoor("symbolize", "0x10", status=2).stderr
    assert "hex address such as 0x1139 (see" in spoor("symbolize", "-e", SPOOR, "main",
                                                      status=2).stderr
    assert "No such file" in spoor("symbolize", "-e", scratch / "none", "0", status=1).stderr
    assert "not an ELF" in spoor("symbolize", "-e", __file__, "0", status=1).stderr
    assert "not linked" in spoor("symbolize", "-e", build("inlined.c", "-c"), "0", status=1).stderr


def test_a_cold_part_has_its_parent_s_name(build):
    for flags in ([], ["-g"]):
        program = build("inlined.c", "-freorder-blocks-and-partition", *flags)
        chains = symbolize(program, addresses_in(program, "unlikely.cold"))
        assert {chain[-1][0] for chain in chains} == {"unlikely"}


def test_folded_functions_get_one_name_and_are_listed(build):
    program = build("inlined.c", "-g", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all",
                    compiler="clang")
    symbols = symbols_of(program)
    assert symbols["twin_one"] == symbols["twin_two"]
    chains = symbolize(program, addresses_in(program, "twin_two"))
    assert chains.functions() == {"twin_one"}
    assert "twin_one = twin_two" in chains.origin


@pytest.mark.parametrize("strip", [["strip"], ["llvm-objcopy", "--strip-sections"]])
def test_a_stripped_function_gets_no_neighbour_s_name(build, scratch, strip):
    library = build("exports.c", "-shared", "-fPIC", "-fno-toplevel-reorder")
    stripped = shutil.copy(library, scratch)
    run(*strip, stripped)
    assert symbolize(stripped, addresses_in(library, "hidden")).functions() == {"??"}
    exported = {"before", "entry"}
    assert symbolize(stripped, addresses_in(library, *exported)).functions() == exported


def test_a_label_names_the_code_after_it_in_a_whole_table(build):
    library = build("exports.c", "-shared", "-fPIC", "-fno-toplevel-reorder")
    label = int(re.search(r"(\w+) T sizeless", run("nm", library).stdout).group(1), 16)
    assert symbolize(library, [label, label + 1]).functions() == {"sizeless"}


def slots_called_from_main(program, tool):
    text = run(tool, "-d", "--disassemble=main", program).stdout
    return [int(address, 16) for address, name in re.findall(r"\t(?:call|bl)\s+(\w+) <(.*)>", text)
            if "get_pc_thunk" not in name]


@pytest.mark.parametrize("compiler, flags", [
    *(pytest.param("gcc", f"{width} -fuse-ld={linker} {style}", marks=x86_only)
      for width in ("-m64", "-m32") for linker in ("bfd", "lld", "mold")
      for style in ("-Wl,-z,lazy", "-Wl,-z,now", "-no-pie -fno-pie",
                    "-fcf-protection -Wl,-z," + ("force-ibt" if linker == "lld" else "ibtplt"))),
    ("aarch64-linux-gnu-gcc", ""),
    ("aarch64-linux-gnu-gcc", "-no-pie -Wl,-z,force-bti,-z,pac-plt"),
])
def test_stubs_are_named_for_what_they_call(build, compiler, flags):
    program = build("stubs.c", "-O0", *flags.split(), compiler=compiler)
    stubs = slots_called_from_main(program, compiler.replace("gcc", "objdump"))
    expected = [f"{name}@plt" for name in ("getpid", "getppid", "getuid", "getenv")]
    for offset in (0, 4, 7):
        assert symbolize(program, [stub + offset for stub in stubs]).outermost() == expected
    assert symbolize(program, range(stubs[0], stubs[0] + 16)).functions() == {"getpid@plt"}


@pytest.mark.parametrize("linker", ["bfd", "lld", "mold"])
def test_the_code_that_stubs_share_is_named_for_its_section(build, linker):
    program = build("stubs.c", f"-fuse-ld={linker}", "-Wl,-z,lazy")
    start = int(re.search(r" \.plt +\w+ +(\w+)", run("readelf", "-SW", program).stdout)[1], 16)
    assert symbolize(program, range(start, start + 16)).functions() == {".plt"}


def test_a_stub_of_an_indirect_function_has_its_name(build):
    program = build("stubs.c", "-static")
    text = run("objdump", "-d", "--disassemble=getenv", program).stdout
    stubs = [int(address, 16) for address in re.findall(r"\t(?:call|bl)\s+(\w+) <", text)]
    assert "strlen@plt" in symbolize(program, stubs).functions()


@pytest.mark.parametrize("mangling, name", [
    ([], "inlined::shop::total"), (["-Csymbol-mangling-version=v0"], "inlined::shop::total::<u32>"),
])
def test_rust_names(scratch, mangling, name):
    program = scratch / "inlined"
    run("/usr/bin/rustc", "-O", "-g", "-Cprefer-dynamic", *mangling, "-o", program,
        PROGRAMS / "inlined.rs")
    addresses = addresses_in(program, *(each for each in symbols_of(program) if "5total" in each))
    chains = symbolize(program, addresses)
    assert {chain[-1][0] for chain in chains} == {name}
    assert any(re.fullmatch(r"<?inlined::shop::Till>?::add", each) for each in chains.functions())
    for ours, theirs in zip(chains, llvm_chains(program, addresses)):
        assert [call[1:] for call in ours] == [call[1:] for call in theirs]


@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_stripped_go_agrees_with_its_dwarf(scratch, mode):
    program = scratch / "inlined"
    run("go", "build", f"-buildmode={mode}", "-o", program, PROGRAMS / "inlined.go")
    run("llvm-objcopy", "--strip-all", program, scratch / "stripped")
    start, size = symbols_of(program)["main.outer"]
    addresses = range(start, start + size - 16)
    ours = symbolize(scratch / "stripped", addresses)
    assert ours.functions() == {"main.outer", "main.middle", "main.inner"}
    assert ours == llvm_chains(program, addresses)


@pytest.mark.parametrize("symbol, name", [
    ("_ZN" + "9namespace" * 300 + "1fEv", "namespace::" * 300 + "f()"),
    ("_Z1f1AIiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits + ascii_uppercase), None),
    ("_Z1fIiEv" + "1AIRT_E" * 1100, None),
    ("_Z1f" + "P" * 8000 + "i", None),
], ids=["long", "doubling", "wide", "deep"])
def test_extreme_symbols(build, scratch, symbol, name):
    program = build("inlined.c")
    run("objcopy", f"--redefine-sym=outer={symbol}", program, scratch / "odd")
    chains = symbolize(scratch / "odd", [symbols_of(program)["outer"][0]])
    assert chains.outermost() == [name or symbol]


def test_damaged_debug_data_leaves_the_symbols(build, scratch):
    program = build("containers.cpp", "-gdwarf-5")
    addresses = sample_addresses(program, 200)
    expected = symbolize(program, addresses).outermost()
    headers = re.findall(r"\.debug_\w+ +PROGBITS +\w+ (\w+) (\w+)",
                         run("readelf", "-SW", program).stdout)
    chance = random.Random(2)
    for offset, size in [(int(offset, 16), int(size, 16)) for offset, size in headers] * 2:
        image = bytearray(program.read_bytes())
        for _ in range(30):
            image[offset + chance.randrange(size)] = chance.randrange(256)
        (scratch / "damaged").write_bytes(image)
        lines = spoor("symbolize", "-ae", scratch / "damaged", input=as_input(addresses)).stdout
        assert [part.splitlines()[-2] for part in re.split(r"0x\w{16}\n", lines)[1:]] == expected


def test_addr2line_s_options_are_accepted(build):
    program = build("inlined.c", "-g")
    address = hex(symbols_of(program)["outer"][0])
    answer = spoor("symbolize", "-fiCe", program, address).stdout
    assert answer == spoor("symbolize", "-e", program, address).stdout
    assert "outer" in answer.splitlines()
