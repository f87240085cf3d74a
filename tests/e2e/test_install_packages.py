"""scripts/install-packages, against stand-ins for the programs that would change the machine."""

import os

import pytest

from harness import ROOT, run


@pytest.fixture
def install(tmp_path):
    """Gives the command lines that installing a group would run."""
    def install_group(group, arch="amd64", installed="bash"):
        answers = {"id": "echo 0", "dpkg": f"echo {arch}",
                   "dpkg-query": f"echo installed {installed}"}
        for name in "apt-get", "service", "update-rc.d":
            answers[name] = f'echo {name} "$@" >>{tmp_path}/log'
        for name, answer in answers.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{answer}\n")
            (tmp_path / name).chmod(0o755)
        run(ROOT / "scripts/install-packages", group,
            env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
        return (tmp_path / "log").read_text().splitlines()
    return install_group


@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_packages_of_one_architecture(install, arch):
    _, command = install("test", arch)
    assert "gdb" in command.split() and "[" not in command
    assert ("libc6-dev-i386" in command.split()) == (arch == "amd64")


def test_new_servers_are_not_left_running(install):
    assert install("bench")[2:] == ["service postgresql stop", "update-rc.d postgresql disable",
                                    "service redis-server stop", "update-rc.d redis-server disable"]


@pytest.mark.parametrize("package, service", [("postgresql-common", "postgresql"),
                                              ("redis-server", "redis-server")])
def test_the_user_s_own_server_is_left_alone(install, package, service):
    after_installing = install("bench", installed=package)[2:]
    assert len(after_installing) == 2 and service not in " ".join(after_installing)
