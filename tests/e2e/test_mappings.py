"""Each sample is named by the code that its process had at that moment, however it came there."""

import shutil
import subprocess

import pytest

from harness import SOURCES, Profile, needs_root, run, spoor, unprivileged

LIBRARY = ("-shared", "-fPIC")


@pytest.fixture
def program(build):
    return build("lives/mappings.c")


@pytest.fixture
def library(build):
    return lambda name, *flags: build("lives/part.c", *LIBRARY, f"-DNAME={name}", *flags,
                                      name=f"lib{name}.so")


@pytest.fixture(params=[*SOURCES, "perf unprivileged", "ptrace unprivileged"])
def record_as(request, public_spoor, scratch, need_source):
    """Records with our own rights, and with none where the source can do without."""
    source, *is_unprivileged = request.param.split()
    need_source(source)
    rights = unprivileged() if is_unprivileged else {}

    def record_command(*command):
        done = run(public_spoor, "record", "--source", source, "--", *command, cwd=scratch,
                   status=None, **rights)
        if "perf_event_paranoid" in done.stderr and done.returncode == 125:
            pytest.skip(done.stderr)
        assert done.returncode == 0, done.stderr
        return Profile(scratch / "profile.spoor")
    return record_command


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("position", ["-pie", "-no-pie"])
def test_every_linkers_layout(build, library, record, source, linker, position):
    flag = f"-fuse-ld={linker}"
    profile = record(build("lives/mappings.c", flag, position), "libraries", library("one", flag),
                     source=source)
    profile.assert_whole_path("main", "own_work")
    profile.assert_whole_path("main", "call_into", "one")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_second_text_segment_far_away(build, record, source, linker):
    program = build("lives/mappings.c", f"-fuse-ld={linker}", "-Wl,--section-start=.far=0x8000000")
    profile = record(program, "far", source=source)
    profile.assert_whole_path("main", "far_work")
    profile.assert_whole_path("main", "own_work")


@pytest.mark.parametrize("scene", ["delete", "replace"])
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_program_that_loses_its_file(build, record_as, scratch, scene, build_id):
    flag = f"-Wl,--build-id={build_id}"
    program = shutil.copy(build("lives/mappings.c", flag), scratch)
    other = shutil.copy(build("lives/mappings.c", flag, "-DNAME=imposter"), scratch / "other")
    profile = record_as(program, scene, other)
    profile.assert_whole_path("main", "own_work")
    assert not profile.count("imposter")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_file_overwritten_in_place_between_runs(build, record, scratch, source, build_id):
    flags = "-g", f"-Wl,--build-id={build_id}"
    first, second = (build("lives/mappings.c", *flags, f"-DNAME={name}")
                     for name in ("first", "other"))
    profile = record("sh", "-c", f"cp {first} p; ./p; cp {second} p; ./p; : >p", cwd=scratch,
                     source=source)
    profile.assert_whole_path("main", "first", at_least=120)
    profile.assert_whole_path("main", "other", at_least=120)


def test_a_library_whose_path_becomes_a_fifo(program, library, record_as, scratch):
    profile = record_as(program, "library-to-fifo", shutil.copy(library("one"), scratch))
    profile.assert_whole_path("main", "call_into", "one")


def test_code_in_a_memfd(program, library, record_as):
    record_as(program, "memfd-exec").assert_whole_path("main", "own_work")
    record_as(program, "memfd-library", library("one")).assert_whole_path("call_into", "one")


def test_text_moved_to_anonymous_memory(program, record, source):
    record(program, "move-text", source=source).assert_whole_path("main", "own_work")


def test_text_that_moved_before_attaching(program, start, scratch, source):
    target = start(program, "move-text-and-wait", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    target.stdout.readline()
    target.stdin.close()
    spoor("record", "--source", source, "-p", target.pid, "-d", 1, cwd=scratch)
    Profile(scratch / "profile.spoor").assert_whole_path("main", "own_work", at_least=5)


@needs_root
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_file_at_the_same_path_in_a_container(build, record, source, build_id):
    host, inside = (build("lives/mappings.c", f"-Wl,--build-id={build_id}", f"-DNAME={name}")
                    for name in ("on_host", "in_container"))
    script = f"{host}; unshare -m sh -c 'mount --bind {inside} {host}; exec {host}'"
    profile = record("sh", "-c", script, source=source)
    profile.assert_whole_path("main", "on_host", at_least=120)
    profile.assert_whole_path("main", "in_container", at_least=120)


@needs_root
def test_a_program_on_an_overlay_that_goes_with_its_container(program, record, scratch, source):
    for name in ("upper", "work", "merged"):
        (scratch / name).mkdir()
    layers = f"lowerdir={program.parent},upperdir=upper,workdir=work"
    mount = f"mount -t overlay -o {layers} overlay merged"
    if run("unshare", "-m", "sh", "-c", mount, cwd=scratch, status=None).returncode:
        pytest.skip("overlayfs cannot be mounted here")
    record("unshare", "-m", "sh", "-c", f"{mount} && exec merged/mappings", cwd=scratch,
           source=source).assert_whole_path("main", "own_work")


@needs_root
def test_a_chrooted_program(build, program, record, scratch, source):
    shutil.copy(build("lives/mappings.c", "-static", "-DNAME=jailed"), scratch / "program")
    record(program, "chroot", scratch, source=source).assert_whole_path("main", "jailed")


@needs_root
@pytest.mark.parametrize("mode, is_named", [(0o755, True), (0o711, False)])
def test_names_come_only_from_files_that_the_process_could_read(build, record, scratch, mode,
                                                                is_named):
    program = scratch / "program"
    shutil.copy(build("lives/mappings.c"), program)
    program.chmod(mode)
    path = record(program, options=["--user", "nobody"]).path
    program.unlink()  # or reading the profile would add the names, with the reader's rights
    profile = Profile(path)
    assert profile.total > 100
    assert (profile.count("own_work") > 0) == is_named, profile


def test_a_forked_child_has_its_parents_code(program, record, source):
    record("sh", "-c", f"{program} orphan | cat", source=source).assert_whole_path("main",
                                                                                   "own_work")


def test_exec_of_another_program_at_the_same_addresses(build, record, source):
    first, second = (build("lives/mappings.c", "-no-pie", f"-DNAME={name}", name=name)
                     for name in ("first", "other"))
    profile = record(first, "exec", second, source=source)
    for name in ("first", "other"):
        profile.assert_whole_path("main", name, at_least=120)
        assert {stack[0] for stack in profile.through(name)} == {name}


@needs_root
def test_a_pid_that_is_used_again(build, public_spoor, scratch, source):
    first, second = (build("lives/mappings.c", "-no-pie", f"-DNAME={name}", name=name)
                     for name in ("first", "other"))
    again = "echo 499 >/proc/sys/kernel/ns_last_pid"  # of this test's own pid namespace
    run("unshare", "-pf", "--mount-proc", public_spoor, "record", "--source", source, "--", "sh",
        "-c", f"{again}; {first}; {again}; {second}; true", cwd=scratch)
    profile = Profile(scratch / "profile.spoor")
    assert {process["name"] for process in profile.info["processes"]
            if process["pid"] == 500} >= {"first", "other"}
    for name in ("first", "other"):
        assert {stack[0] for stack in profile.through("main", name)} == {name}


def test_the_main_thread_exits_first(program, library, record_as):
    profile = record_as(program, "main-exits", library("one"))
    profile.assert_whole_path("outlive_main", "own_work")
    profile.assert_whole_path("outlive_main", "call_into", "one")


def test_two_libraries_in_turn_at_one_address(program, library, record, source):
    profile = record(program, "libraries", library("one"), library("two"), source=source)
    assert len(set(profile.stdout.split())) == 1
    for name in ("one", "two"):
        profile.assert_share(1 / 3, "main", "call_into", name)


def test_a_stack_pointer_on_an_untouched_page(build, record, source):
    profile = record(build("lives/fresh_stack.c"), source=source)
    if source == "perf":
        assert profile.info["no_stack"] >= profile.count("[truncated]", "on_fresh_page") * 0.9 > 10
    else:
        profile.assert_whole_path("main", "on_fresh_page")
