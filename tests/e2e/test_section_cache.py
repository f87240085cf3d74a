"""The cache of inflated debug data saves work, and changes no answer whatever state it is in."""

import os
import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import NOBODY, SPOOR, needs_root, run, spoor
from naming import LIBC, as_input, debug_file_of, sample_addresses, symbolize

MIB = 2**20
DAY = 24 * 60 * 60


@pytest.fixture(scope="module")
def addresses():
    return sample_addresses(debug_file_of(LIBC), 200)


@pytest.fixture(scope="module")
def check(addresses):
    """check() asks about libc, and must get the answer that spoor gives with no cache."""
    expected = symbolize(LIBC, addresses, env={**os.environ, "SPOOR_CACHE": "off"})
    assert any(len(chain) > 1 for chain in expected)

    def ask(*options, **how):
        found = symbolize(LIBC, addresses, *options, **how)
        assert found == expected and "damaged" not in found.origin
    return ask


@pytest.fixture
def home(tmp_path, monkeypatch):
    if shutil.disk_usage(tmp_path).free < 1100 * MIB:
        pytest.skip("spoor keeps no cache on a disk this full")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SPOOR_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return tmp_path


@pytest.fixture
def cache(home):
    folder = home / ".cache" / "spoor"
    folder.mkdir(0o700, parents=True)
    return folder


def largest(folder):
    return max(folder.iterdir(), key=lambda path: path.stat().st_size)


def age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def filler(path, size, days=0):
    with open(path, "wb") as file:
        file.truncate(size)
    age(path, days)
    return path


def test_it_holds_what_objcopy_inflates_and_is_private(check, home, scratch):
    check(umask=0o177)
    cache = home / ".cache" / "spoor"
    run("objcopy", "--decompress-debug-sections", debug_file_of(LIBC), scratch / "plain")
    run("objcopy", f"--dump-section=.debug_info={scratch}/info", scratch / "plain")
    assert largest(cache).read_bytes() == (scratch / "info").read_bytes()
    for path in home.rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600)


def test_a_second_run_inflates_and_writes_nothing(check, cache):
    def leave_no_room_to_inflate():
        """Inflating needs writable memory, which this limit counts. A mapped file does not."""
        resource.setrlimit(resource.RLIMIT_DATA, (largest_size,) * 2)

    check()
    largest_size = largest(cache).stat().st_size
    before = {path: path.stat().st_ctime_ns for path in cache.iterdir()}
    check(preexec_fn=leave_no_room_to_inflate)
    assert {path: path.stat().st_ctime_ns for path in cache.iterdir()} == before


@pytest.mark.parametrize("damage", [
    lambda good: b"", lambda good: good[:-1], lambda good: good + b"\0",
    lambda good: bytes(len(good)), lambda good: good[:-9] + bytes([good[-9] ^ 1]) + good[-8:],
], ids=["empty", "short", "long", "zeros", "one bit"])
def test_a_damaged_file_is_replaced(check, cache, damage):
    check()
    contents = {path: path.read_bytes() for path in cache.iterdir()}
    for path, good in contents.items():
        path.write_bytes(damage(good))
    check()
    assert {path: path.read_bytes() for path in cache.iterdir()} == contents


def test_a_file_with_the_same_build_id_has_a_place_of_its_own(check, cache, scratch):
    check()
    count = len(list(cache.iterdir()))
    copy = scratch / debug_file_of(LIBC).removeprefix("/usr/lib/debug/")
    copy.parent.mkdir(parents=True)
    shutil.copy(debug_file_of(LIBC), copy)
    check("--debug-dir", scratch)
    assert len(list(cache.iterdir())) == 2 * count


def test_runs_side_by_side_leave_what_one_does(check, cache):
    def contents():
        return {path: path.read_bytes() for path in cache.iterdir()}

    check()
    alone = contents()
    shutil.rmtree(cache)
    with ThreadPoolExecutor(6) as pool:
        for each in [pool.submit(check) for _ in range(6)]:
            each.result()
    assert contents() == alone


def test_a_recording_uses_it(check, cache, build, scratch):
    check()
    info = largest(cache)
    age(info, 2)
    spoor("record", "-o", scratch / "profile", "--", build("split.c"), 0.1)
    assert info.stat().st_mtime > time.time() - DAY


def test_a_full_cache_drops_only_what_has_gone_unused_for_a_day(check, cache):
    section = filler(cache / "other.section", 256 * MIB, days=0.9)
    notes = filler(cache / "notes.txt", 1, days=99)
    check()
    assert set(cache.iterdir()) == {section, notes}
    age(section, 1.1)
    check()
    assert not section.exists() and notes.exists() and largest(cache).stat().st_size > MIB


def test_a_cache_with_room_drops_what_has_gone_unused_for_a_month(check, cache):
    kept, dropped = (filler(cache / f"{days}.section", 1, days) for days in (29, 31))
    check()
    assert kept.exists() and not dropped.exists()


@needs_root
@pytest.mark.parametrize("size, is_kept", [("1g", False), ("2g", True)])
def test_a_nearly_full_disk_gets_none(addresses, cache, size, is_kept):
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    script = f"""mount -t tmpfs -o size={size},mode=700 none {cache}
                 {SPOOR} symbolize -e {LIBC} >/dev/null; ls {cache}"""
    listing = run("unshare", "-m", "sh", "-ec", script, input=as_input(addresses)).stdout
    assert bool(listing) == is_kept


def test_a_limit_on_file_size_is_kept(check, cache):
    check(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
    assert largest(cache).stat().st_size <= MIB


def test_a_programs_own_debug_data_is_not_kept(home, addresses):
    assert len(symbolize(debug_file_of(LIBC), addresses).functions()) > 50
    assert not list(home.iterdir())


@pytest.mark.parametrize("variable, folder", [("SPOOR_CACHE", "."), ("XDG_CACHE_HOME", "spoor")])
def test_it_can_be_moved(check, home, monkeypatch, variable, folder):
    monkeypatch.setenv(variable, str(home / "chosen"))
    check()
    assert list((home / "chosen" / folder).glob("*.section")) and not (home / ".cache").exists()


@pytest.mark.parametrize("variable, value", [
    ("SPOOR_CACHE", "off"), ("SPOOR_CACHE", "0"), ("XDG_CACHE_HOME", "~/.cache"), ("HOME", ""),
    ("HOME", "/dev/null"), ("HOME", "{home}/missing")])
def test_there_may_be_none(check, home, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value.format(home=home))
    check(cwd=home)
    assert not list(home.iterdir())


def test_only_spoors_own_folder_is_made_in_one_for_all(check, home, monkeypatch):
    home.chmod(0o1777)
    check()
    assert not list(home.iterdir())
    monkeypatch.setenv("SPOOR_CACHE", str(home / "chosen"))
    check()
    assert list((home / "chosen").iterdir())


def test_a_folder_that_others_can_write_is_not_used(check, cache):
    cache.chmod(0o777)
    check()
    assert not list(cache.iterdir())


@needs_root
@pytest.mark.parametrize("existing", [".", ".cache", ".cache/spoor"])
def test_root_leaves_another_users_home_alone(check, home, existing):
    (home / existing).mkdir(0o700, parents=True, exist_ok=True)
    before = [home, *home.rglob("*")]
    for folder in before:
        os.chown(folder, NOBODY, NOBODY)
    check()
    assert [home, *home.rglob("*")] == before
