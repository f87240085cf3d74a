"""The cache of inflated debug data saves work, and changes no answer whatever state it is in."""

import os
import resource
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import NOBODY, needs_root, run
from naming import LIBC, debug_file_of, sample_addresses, symbolize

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
    check()
    cache = home / ".cache" / "spoor"
    run("objcopy", "--decompress-debug-sections", debug_file_of(LIBC), scratch / "plain")
    run("objcopy", f"--dump-section=.debug_info={scratch}/info", scratch / "plain")
    assert largest(cache).read_bytes() == (scratch / "info").read_bytes()
    assert all(path.stat().st_mode & 0o077 == 0 for path in home.rglob("*"))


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


def test_runs_side_by_side_share_it(check, cache):
    with ThreadPoolExecutor(6) as pool:
        for run_of_one in [pool.submit(check) for _ in range(12)]:
            run_of_one.result()
    check()
    assert largest(cache).stat().st_size > MIB


def test_only_old_sections_make_way(check, cache):
    young = filler(cache / "young.section", 256 * MIB, days=29)
    other = filler(cache / "notes.txt", 1, days=99)
    check()
    assert set(cache.iterdir()) == {young, other}
    age(young, 31)
    check()
    assert not young.exists() and other.exists() and largest(cache).stat().st_size > MIB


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


@pytest.mark.parametrize("variable, value", [("SPOOR_CACHE", "off"), ("HOME", ""),
                                             ("HOME", "missing"), ("HOME", "/dev/null")])
def test_there_may_be_none(check, home, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    check(cwd=home)
    assert not list(home.iterdir())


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
