"""libspoor, as it is installed. Most checks are in the programs under tests/programs/library."""

import os
import re
import resource
import shutil
import signal

import pytest

from harness import BUILD, PROGRAMS, ROOT, run, unprivileged

PATHS = ["callbacks", "odd_frames", "signals", "alternate_stack", "threads", "exceptions",
         "coroutine", "limits"]
LIBUNWIND = ["-DWITH_LIBUNWIND", "-lunwind"] if os.uname().machine == "x86_64" else []


@pytest.fixture(scope="module")
def prefix(binaries):
    """Installed in one place and then moved, as packagers do."""
    run("cmake", "--install", BUILD, "--prefix", binaries / "staged")
    return (binaries / "staged").rename(binaries / "prefix")


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.rglob("libspoor.a")).parent


@pytest.fixture(scope="module")
def pkg_config(libdir):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(libdir / "pkgconfig")}
    return lambda *options: run("pkg-config", *options, "spoor", env=environment).stdout.split()


@pytest.fixture(scope="module")
def link(build, pkg_config, libdir):
    def program(source, *flags):
        return build(f"library/{source}", "-g", *pkg_config("--cflags", "--libs"),
                     f"-Wl,-rpath,{libdir}", *flags)
    return program


@pytest.fixture(scope="module")
def plugins(build):
    def pair(*flags):
        return [build("library/plugin.c", "-shared", "-fPIC", f"-DFRAME={size}", *flags)
                for size in (200, 1000)]
    return pair


def needed(binary):
    return re.findall(r"NEEDED.*\[(?!ld-)(.*?)\.so", run("readelf", "-d", binary).stdout)


@pytest.mark.parametrize("flags", [LIBUNWIND, ["-O0", "-fno-omit-frame-pointer"], ["-static"]],
                         ids=["libunwind", "frame_pointers", "static_without_search_table"])
def test_frames_equal_the_oracles(link, flags):
    for path in PATHS:
        run(link("paths.cpp", *flags), path)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_at_anothers_address_gets_its_own_rules_and_names(link, plugins, build_id):
    libraries = plugins(f"-Wl,--build-id={build_id}") * 2
    done = run(link("paths.cpp", *LIBUNWIND), "reloading", *libraries)
    assert done.stdout == "same address\n" * 4
    run(link("traces.c"), "reloading", *libraries)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_rebuilt_under_its_old_path_gets_its_new_names(link, plugins, scratch, build_id):
    arguments = []
    for name in ("first", "other"):
        library = plugins(f"-Wl,--build-id={build_id}", f"-Dplugin_call={name}")[0]
        arguments += [shutil.copy(library, scratch / name), name]
    scratch.chmod(0o777)
    run(link("traces.c"), "rebuilding", scratch / "current.so", *arguments, **unprivileged())


def test_a_smashed_stack_ends_the_walk(link):
    run(link("smashed.c"))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_unwinding_in_sigprof_while_threads_allocate_load_and_throw(link, plugins, build_id):
    run(link("stress.cpp"), 40_000, *plugins(f"-Wl,--build-id={build_id}"))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64's trap flag")
class TestEveryInstruction:
    def cut_share(self, link, how):
        cut, steps = map(int, run(link("stepped.cpp"), how).stdout.split())
        assert steps > 100
        return cut / steps

    @pytest.mark.parametrize("how", ["throw", "longjmp"])
    def test_of_a_jump_is_whole_or_ends_in_the_function_that_jumps(self, link, how):
        assert 0 < self.cut_share(link, how) < 0.06

    @pytest.mark.parametrize("flags", [[], ["-fcf-protection"]])
    def test_of_dlopen_and_dlclose_is_whole(self, link, plugins, flags):
        assert self.cut_share(link, plugins(*flags)[0]) == 0


@pytest.mark.parametrize("case", ["names", "threads", "small_stack", "memory_shortage"])
def test_traces(link, case):
    done = run(link("traces.c"), case, **unprivileged())
    assert done.stdout + done.stderr == ""


def test_threads_are_clean_under_tsan(build, plugins, pkg_config, scratch):
    sources = [source for folder in ("base", "unwind", "object", "symbols", "process", "library")
               for source in (ROOT / "src" / folder).rglob("*.c")]
    library = scratch / "libspoor.so"
    flags = ["-fsanitize=thread", f"-I{ROOT}/include"]
    run("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", *flags, f"-I{ROOT}/src", "-o", library,
        "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections",
        *sources, "-liberty", *pkg_config("--static", "--libs-only-l")[1:], timeout=1800)
    flags += ["-g", library]
    # This gcc's TSan cannot cope with the wide address randomisation of newer kernels.
    run("setarch", "-R", build("library/traces.c", *flags), "threads")
    run("setarch", "-R", build("library/racing.c", *flags), *plugins())


def crash(link, how, status):
    def no_core():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    report = run(link("crashes.c"), how, status=status, preexec_fn=no_core).stderr
    return report, re.findall(r"^#\d+ +0x\w+ in (\S+)", report, re.M)


def test_a_crash_is_reported_with_its_line_and_still_kills(link):
    report, functions = crash(link, "fault", -signal.SIGSEGV)
    source = (PROGRAMS / "library/crashes.c").read_text()
    line = source[:source.index("the faulting line")].count("\n") + 1
    assert report.startswith("Segmentation fault (SIGSEGV) at address 0x0 in thread ")
    assert f"crashes.c:{line} " in report.split("\n")[1]
    assert functions[:2] == ["doomed", "main"] and functions[-1] == "_start"


@pytest.mark.parametrize("how, status", [
    ("abort", -signal.SIGABRT), ("overflow", -signal.SIGSEGV), ("null_call", -signal.SIGSEGV),
    ("thread_overflow", -signal.SIGSEGV), ("many_threads", -signal.SIGSEGV),
    ("locked_heap", -signal.SIGSEGV), ("corrupt_heap", -signal.SIGABRT), ("earlier_handler", 42)])
def test_hard_crashes_are_reported_once(link, how, status):
    report, functions = crash(link, how, status)
    assert functions.count("doomed") == 1 and report.count(" in thread ") == 1, report
    assert len(functions) <= 200 and "[broken" not in report
    assert ("frames are left out" in report) == ("overflow" in how)


def test_a_crash_where_no_child_can_be_made_still_gives_offsets(link):
    report, _ = crash(link, "no_fork", -signal.SIGSEGV)
    binary, offset = re.search(r"\((/.*)\+(0x\w+)\)", report).groups()
    assert run("addr2line", "-fe", binary, offset).stdout.startswith("doomed\n")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("case", ["ends", "given_mappings", "exec", "pid_reuse"])
def test_saved_stacks(link, build, case, build_id):
    programs = [build("library/sampled.c", "-no-pie", f"-DNAME={name}",
                      f"-Wl,--build-id={build_id}") for name in ("first", "second")]
    done = run("setarch", "-R", link("saved.c"), case, *programs, status=None)
    if done.returncode == 77:
        pytest.skip("making a pid namespace needs root")
    assert done.returncode == 0, done.stdout + done.stderr


def test_only_the_headers_functions_are_exported(libdir):
    declared = set(re.findall(r"^(?!typedef)\w.*\b(spoor_\w+)\(",
                              (ROOT / "include/spoor/spoor.h").read_text(), re.M))
    for option, library in (("-D", "libspoor.so"), ("-g", "libspoor.a")):
        listing = run("nm", option, "--defined-only", libdir / library).stdout
        assert set(re.findall(r"^\w+ \w (\S+)$", listing, re.M)) == declared


def test_the_shared_library_has_a_soname_and_needs_only_what_it_uses(libdir):
    assert "soname: [libspoor.so.0]" in run("readelf", "-d", libdir / "libspoor.so").stdout
    assert run("ldd", "-u", libdir / "libspoor.so").stdout == ""
    assert not {"libbpf", "libncursesw", "libmicrohttpd"} & set(needed(libdir / "libspoor.so"))


def test_capturing_calls_nothing_that_locks_or_allocates(libdir):
    listing = run("nm", "-A", "-u", libdir / "libspoor.a").stdout
    called = set(re.findall(r"spoor_capture.o: +U (\w+)", listing))
    assert "_dl_find_object" in called
    assert not [name for name in called
                if re.search(r"alloc|free|mutex|lock|printf|iterate|tls_get|^dl", name)]


@pytest.mark.parametrize("compiler", [("gcc", "-xc", "-std=c99"), ("g++", "-xc++", "-std=c++11")])
def test_the_header_stands_alone(prefix, compiler):
    run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only",
        f"-I{prefix}/include", "-", input="#include <spoor/spoor.h>\n")


def test_the_examples_build_with_cmake_and_work(prefix, scratch):
    run("cmake", "-S", prefix / "share/doc/spoor/examples", "-B", scratch, "-G", "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-O2 -g -Wall -Wextra -Werror")
    run("cmake", "--build", scratch)
    assert needed(scratch / "backtrace") == ["libc"]
    assert len(run(scratch / "backtrace").stdout.split()) == 4
    assert "libspoor" not in needed(scratch / "trace")
    assert re.match(r"#0 .* in check at .*trace.c:8 \(inlined\)\n#1 .* in main ",
                    run(scratch / "trace").stdout)
    crashed = run(scratch / "crash", status=-signal.SIGSEGV, cwd=scratch)
    assert " in capitalize at " in crashed.stderr
    assert re.search(r" in sleep .*\n.* in main ", run(scratch / "saved_stack").stdout)


def test_a_fully_static_program_gets_names(build, pkg_config):
    run(build("library/traces.c", "-g", "-static", *pkg_config("--static", "--cflags", "--libs")),
        "names")
