"""Each way of shipping spoor gives one that profiles a program. Run by `make test-package`."""

import re
import shutil
import subprocess
import urllib.request

import pytest

from harness import PROGRAMS, ROOT, needs_root, run
from roots import SLOW, bootstrap, inside, install, lend_toolchain, make


def build_workload(folder, *flags):
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-o", folder / "split", PROGRAMS / "split.c", *flags)


def check_profiles(spoor, workload, profile):
    run(*spoor, "record", "-o", profile, "--", workload)
    stacks = run(*spoor, "export", profile, "-f", "folded").stdout
    assert re.search(r"^split;_start;.*;main;\w+.* \d\d+$", stacks, re.M), stacks


@needs_root
def test_the_package_works_in_a_clean_debian(tmp_path):
    make("deb")
    [package] = (ROOT / "build").glob("spoor_*.deb")
    root = tmp_path / "root"
    bootstrap(root)
    shutil.copy(package, root / "spoor.deb")
    install(root, "/spoor.deb")
    build_workload(root)
    check_profiles([*inside(root), "spoor"], "/split", "/profile.spoor")

    # The library is found with no further step.
    run("gcc", "-g", "-o", root / "trace", ROOT / "examples/trace.c", f"-I{root}/usr/include",
        *root.glob("usr/lib/*/libspoor.so"))
    assert " in check at " in run(*inside(root), "/trace").stdout

    run("dpkg-deb", "-x", package, tmp_path / "contents")
    for name in ("man/man1/spoor-record.1.gz", "zsh/vendor-completions/_spoor"):
        assert (tmp_path / "contents/usr/share" / name).exists()
    run("grep", "-rlF", ROOT, tmp_path / "contents", status=1)
    shutil.rmtree(root)


@needs_root
def test_a_fresh_debian_needs_only_git_make_and_the_toolchain(tmp_path):
    def shell(script):
        return run(*inside(tmp_path), "sh", "-ec", f"cd /spoor; {script}", timeout=SLOW,
                   env={"HOME": "/root", "PATH": "/usr/local/bin:/usr/sbin:/usr/bin"})
    bootstrap(tmp_path)
    install(tmp_path, "git", "make")
    lend_toolchain(tmp_path)
    run("git", "clone", f"file://{ROOT}", tmp_path / "spoor")
    tree = shell("make demo").stderr
    assert re.search(r"count_words . look_up\n.*__strcmp_", tree) and "libc.so.6+" not in tree, tree
    for arguments, prefix in (("", "usr/local"), ("PREFIX=~/.local", "root/.local")):
        shell(f"make install {arguments}; /{prefix}/bin/spoor --version; "
              "xargs rm < build/install_manifest.txt")
        assert not [path for path in (tmp_path / prefix).rglob("*spoor*") if not path.is_dir()]
    shutil.rmtree(tmp_path)


def test_a_fresh_clone_builds_and_installs(tmp_path):
    run("git", "clone", f"file://{ROOT}", tmp_path / "clone")
    make("install", f"DESTDIR={tmp_path}/stage", "PREFIX=/opt/spoor", folder=tmp_path / "clone")
    shutil.rmtree(tmp_path / "clone")
    prefix = tmp_path / "stage/opt/spoor"
    build_workload(tmp_path)
    check_profiles([prefix / "bin/spoor"], tmp_path / "split", tmp_path / "profile.spoor")
    [unit] = prefix.glob("lib/systemd/system/*.service")
    assert "ExecStart=/opt/spoor/bin/spoor " in unit.read_text()


@pytest.fixture(scope="module")
def static_spoor():
    make("static")
    return ROOT / "build/static/spoor"


@needs_root
def test_the_static_program_works_where_there_is_nothing_else(static_spoor, tmp_path):
    (tmp_path / "proc").mkdir()
    shutil.copy(static_spoor, tmp_path)
    build_workload(tmp_path, "-static")
    spoor = [*inside(tmp_path), "/spoor"]
    check_profiles(spoor, "/split", "/profile.spoor")
    assert "main" in run(*spoor, "report").stdout
    for name in ("svg", "html", "pprof", "callgrind", "firefox", "speedscope"):
        run(*spoor, "export", "-f", name, "-o", f"/{name}")
        assert (tmp_path / name).stat().st_size > 100


def test_the_static_program_says_that_it_cannot_download(static_spoor):
    done = run(static_spoor, "symbolize", "--debuginfod", "-e", "/bin/true", "0", status=1,
               env={"DEBUGINFOD_URLS": "file:///nonexistent"})
    assert "libdebuginfod" in done.stderr


def test_the_static_program_serves_http(static_spoor, tmp_path):
    build_workload(tmp_path)
    with subprocess.Popen([tmp_path / "split", "1000"]) as target, subprocess.Popen(
            [static_spoor, "serve", "-p", str(target.pid), "--no-auth", "--listen", "localhost:0"],
            stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stderr if "listening on" in line)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"spoor_" in direct.open(f"{url}/metrics", timeout=60).read()
        finally:
            server.terminate()
            target.kill()


@needs_root
def test_the_static_program_finds_users(static_spoor, tmp_path):
    done = run(static_spoor, "record", "-o", tmp_path / "profile", "--user", "nobody", "--",
               "id", "-un")
    assert done.stdout == "nobody\n"
