"""Where `spoor view` puts its page, how it starts a browser, and what the page holds."""

import os
import shutil
import stat

import pytest

from harness import PROGRAMS, spoor
from processes import wait_until
from viewer_page import payload


@pytest.fixture
def home(scratch):
    (scratch / "home" / "work").mkdir(parents=True)
    (scratch / "p.folded").write_text("app;main 3\nsecret_app;secret_function 2\n")
    return scratch / "home"


def view(home, folder, *options, **settings):
    environment = {"PATH": f"{home}:{os.environ['PATH']}", "HOME": str(home), **settings}
    return spoor("view", home.parent / "p.folded", *options, cwd=folder, env=environment)


def install_browser(home, name):
    """A stand-in that notes its arguments. Gives a function that waits for them."""
    noted = home / "arguments"
    (home / name).write_text(
        f'#!/bin/sh\nprintf "%s\\n" "$@" >{noted}.new\nmv {noted}.new {noted}\n')
    (home / name).chmod(0o755)

    def arguments():
        wait_until(noted.exists)
        return noted.read_text().splitlines()
    return arguments


def test_without_a_browser_it_prints_the_path_of_a_private_page(home):
    done = view(home, home.parent)
    page = home.parent / "p.folded.html"
    assert done.stdout == f"{page}\n" and "no browser" in done.stderr
    assert stat.S_IMODE(page.stat().st_mode) == 0o600


def test_browser_gets_the_path_as_one_word_with_no_shell(home):
    arguments = install_browser(home, "mine")
    view(home, home, "-o", "a b;$(touch x).html", BROWSER="mine --new-tab %s:other")
    assert arguments() == ["--new-tab", str(home / "a b;$(touch x).html")]
    assert not (home / "x").exists()


@pytest.mark.parametrize("folder, place", [("work", "work"), ("..", "spoor-pages"),
                                           (".hidden", "spoor-pages")])
def test_desktop_browser_gets_a_page_that_a_sandbox_can_read(home, folder, place):
    arguments = install_browser(home, "xdg-open")
    (home / ".hidden").mkdir()
    view(home, home / folder, WAYLAND_DISPLAY="absent")
    assert arguments() == [str(home / place / "p.folded.html")]


def test_missing_browser_is_named_and_the_page_is_kept(home):
    done = view(home, home, BROWSER="no-such-browser")
    assert "cannot start no-such-browser" in done.stderr
    assert (home / "p.folded.html").exists()


def test_page_holds_nothing_that_filters_left_out(home):
    profile = home.parent / "p.folded"
    assert b"secret" in payload(spoor("export", profile, "-f", "html").stdout)
    narrowed = spoor("export", profile, "-f", "html", "--process", "app").stdout
    assert b"secret" not in payload(narrowed)


def test_source_is_embedded_only_on_request_and_is_listed(build, record, scratch):
    (scratch / "old").mkdir()
    source = shutil.copy(PROGRAMS / "acts.c", scratch / "old")
    profile = record(build(source, "-g"), "0.05").path

    def export(*options):
        done = spoor("export", profile, "-f", "html", *options, cwd="/usr")
        return b"the guilty line" in payload(done.stdout), done.stderr

    assert not export()[0]
    has_text, said = export("--with-source")
    assert has_text and f"embedding {source}\n" in said
    (scratch / "old").rename(scratch / "new")
    has_text, said = export("--with-source")
    assert not has_text and "left out" in said
    assert export("--with-source", "--source-map", f"{scratch}/old={scratch}/new")[0]
    assert "for html" in spoor("export", profile, "-f", "svg", "--with-source", status=2).stderr


@pytest.mark.parametrize("folder, page", [("parts/", "parts.html"), ("parts/.", "profile.html")])
def test_the_page_of_a_folder_is_not_hidden(scratch, folder, page):
    spoor("record", "-q", "--rotate", "1s", "-o", scratch / "parts", "--", "true")
    assert spoor("view", "--no-browser", folder, cwd=scratch).stdout == f"{scratch / page}\n"
