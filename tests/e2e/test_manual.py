"""Help, man pages and shell completions, for every subcommand that there is."""

import os
import re
import shlex

import pytest

from harness import BUILD, ROOT, run, spoor

SHARE = BUILD / "share"


@pytest.fixture(scope="module")
def helps():
    overview = spoor("--help").stdout
    names = re.findall(r"^  ([a-z][\w-]+)  ", overview.split("Commands:")[1], re.M)
    assert "record" in names
    return {name: spoor("help", name).stdout for name in names}


def options_in(help_text):
    return re.findall(r"^  (?:-\w, |    )(--[\w-]+)", help_text.split("\nExamples:")[0], re.M)


def rendered(page):
    done = run("man", "--warnings=w", "-l", SHARE / "man" / page,
               env={**os.environ, "MANWIDTH": "100", "LC_ALL": "C.UTF-8"})
    assert done.stderr == "", page
    return done.stdout


def test_every_subcommand_has_help_with_an_example_of_itself(helps):
    for name, text in helps.items():
        assert spoor(name, "--help", status=None).stdout == text
        assert f"spoor {name}" in text.split("\nExamples:\n")[1]
        assert max(map(len, text.split("\n"))) <= 100, name


def test_man_pages_render_cleanly_and_have_every_option(helps):
    overview = rendered("man1/spoor.1")
    for name, text in helps.items():
        page = rendered(f"man1/spoor-{name}.1")
        assert f"spoor-{name}(1)" in overview
        assert all(option in page for option in options_in(text))
        assert text.split("\nExamples:\n")[1].split("\n")[0].strip() in page


def test_the_library_page_has_every_declaration():
    page = rendered("man3/spoor.3")
    header = (ROOT / "include/spoor/spoor.h").read_text()
    assert all(name in page for name in re.findall(r"\bspoor_\w+\(", header))


def complete_in_bash(line, folder):
    words = re.findall(r"[^ =]+|=", line) + [""] * line.endswith(" ")
    return run("bash", "--norc", "-c", f"""
        source {SHARE}/bash-completion/completions/spoor
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _spoor
        printf '%s\\n' "${{COMPREPLY[@]}}" """, cwd=folder).stdout.split("\n")[:-1]


def complete_in_fish(line, folder):
    done = run("fish", "--no-config", "-c", f"""
        source {SHARE}/fish/vendor_completions.d/spoor.fish
        complete -C {shlex.quote(line)}""", cwd=folder, env={**os.environ, "HOME": str(folder)})
    assert done.stderr == ""
    return [row.split("\t")[0].split("=")[-1] for row in done.stdout.split("\n")[:-1]]


def complete_in_zsh(line, folder):
    """Zsh completes only in its line editor, so this types into one and reads back the line."""
    (folder / ".zshrc").write_text(f"""
        fpath=({SHARE}/zsh/site-functions $fpath)
        autoload compinit && compinit -u -D
        finish() {{ zle complete-word; print -r -- "$BUFFER" >.line; print finished }}
        zle -N finish && bindkey '^I' finish
        PS1=ready""")
    run("zsh", "-f", "-c", f"""
        zmodload zsh/zpty
        zpty shell zsh -d -i
        zpty -r shell seen '*ready*'
        zpty -w -n shell {shlex.quote(line)}$'\\t'
        zpty -r shell seen '*finished*'
        zpty -d shell""", cwd=folder, timeout=60,
        env={**os.environ, "TERM": "xterm", "ZDOTDIR": str(folder)})
    return [(folder / ".line").read_text().split()[-1].rstrip("=").split("=")[-1]]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
@pytest.mark.parametrize("line, expected", [
    ("spoor reco", "record"),
    ("spoor record --sou", "--source"),
    ("spoor record --source pt", "ptrace"),
    ("spoor record --source=pt", "ptrace"),
    ("spoor record -o my", "my.spoor"),
    ("spoor export -f folded my", "my.spoor"),
    ("spoor record -F 99 -- sha256su", "sha256sum"),
    ("spoor record -q -- cat my", "my.spoor"),
])
def test_completion(complete, line, expected, scratch):
    (scratch / "my.spoor").touch()
    assert expected in complete(line, scratch)


def test_bash_and_fish_offer_every_option(helps, scratch):
    for name, text in helps.items():
        for complete in (complete_in_bash, complete_in_fish):
            assert set(complete(f"spoor {name} --", scratch)) == {*options_in(text), "--help"}
