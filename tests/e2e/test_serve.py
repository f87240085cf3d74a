"""spoor serve, on loopback."""

import concurrent.futures
import gzip
import os
import re
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from harness import BUILD, ROOT, SPOOR, Profile, margin, run, spoor
from processes import let_work, wait_until


class Served:
    def __init__(self, process):
        self.process = process
        self.token_path = None
        for line in process.stderr:
            if found := re.search(r"the token is in (.*)", line):
                self.token_path = found[1]
            if found := re.search(r"listening on (.*)", line):
                self.url = found[1]
                return
        pytest.fail(f"serve ended with {process.wait()}")

    def get(self, path, token=None, method="GET"):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        request = urllib.request.Request(self.url + path, headers=headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=120) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as refusal:
            return refusal.code, refusal.read()

    def metric(self, name):
        text = self.get("/metrics")[1].decode()
        return float(re.search(rf"^{re.escape(name)} (.*)", text, re.M)[1])

    def wait_for_requests(self, count):
        wait_until(lambda: self.metric("spoor_profile_requests_total") >= count)


@pytest.fixture
def target(start, build):
    return start(build("split.c"), 1000)


@pytest.fixture
def serve(start, scratch):
    def start_server(pid, *options):
        return Served(start(SPOOR, "serve", "-p", pid, "--listen", "127.0.0.1:0", *options,
                            stderr=subprocess.PIPE, text=True,
                            env={**os.environ, "XDG_RUNTIME_DIR": str(scratch)}))
    return start_server


def test_go_tool_pprof_shows_the_right_functions(serve, target, scratch):
    served = serve(target.pid, "--no-auth", "-F", 999)
    environment = {**os.environ, "PPROF_TMPDIR": str(scratch), "NO_PROXY": "127.0.0.1"}
    top = run("go", "tool", "pprof", "-top", "-sample_index=0",
              f"{served.url}/debug/pprof/profile?seconds=3", env=environment).stdout
    samples = int(re.search(r"of (\d+) total", top)[1])
    share = float(re.search(r"([\d.]+)% +seventy$", top, re.M)[1]) / 100
    # The window may hold part of a round of 0.1 s.
    assert abs(share - 0.7) < margin(0.7, samples) + 30 / samples, top
    saved, = scratch.glob("pprof.*")
    tags = run("go", "tool", "pprof", "-tags", saved).stdout
    assert re.search(r"process:.*\n.*split", tags), tags


def test_promtool_accepts_the_metrics(serve, target):
    served = serve(target.pid, "--no-auth")
    wait_until(lambda: served.metric('spoor_samples_total{end="complete"}'))
    # Unpacked, as installing the package would start a server.
    run(ROOT / "scripts" / "unpack-debian", BUILD / "prometheus",
        run("dpkg", "--print-architecture").stdout.strip(), "prometheus", timeout=1800)
    promtool = BUILD / "prometheus" / "usr" / "bin" / "promtool"
    run(promtool, "check", "metrics", input=served.get("/metrics")[1].decode())
    assert served.metric("spoor_whole_stack_ratio") > 0.9
    assert served.metric("process_resident_memory_bytes") > 1e6


def test_a_token_is_made_and_required_by_default(serve, target):
    served = serve(target.pid)
    assert os.stat(served.token_path).st_mode & 0o777 == 0o600
    with open(served.token_path) as file:
        token = file.read().strip()
    for path in ("/metrics", "/debug/pprof/profile?seconds=1", "/elsewhere"):
        for wrong in (None, token[:-1], token + token):
            assert served.get(path, wrong)[0] == 401
    assert served.get("/metrics", token)[0] == 200
    served.process.terminate()
    assert served.process.wait() == 0
    assert not os.path.exists(served.token_path)


def test_a_token_file_may_be_saved_by_any_editor(serve, target, scratch):
    (scratch / "token").write_bytes(b"\xef\xbb\xbfsesame \r\n\r\n")
    assert serve(target.pid, "--token-file", scratch / "token").get("/metrics", "sesame")[0] == 200
    for text in ("", "two\ntokens\n"):
        (scratch / "token").write_text(text)
        done = spoor("serve", "-p", target.pid, "--token-file", scratch / "token", status=1)
        assert "must hold one token" in done.stderr


def test_overlapping_requests_each_get_their_own_seconds(serve, start, scratch):
    served = serve(start("sleep", 1000).pid, "--no-auth", "--wall")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        long = pool.submit(served.get, "/debug/pprof/profile?seconds=4")
        served.wait_for_requests(1)
        answers = {2: served.get("/debug/pprof/profile?seconds=2"), 4: long.result()}
    for seconds, (status, body) in answers.items():
        assert status == 200
        (scratch / "answer").write_bytes(body)
        profile = Profile(scratch / "answer")
        assert abs(profile.info["duration_ns"] / 1e9 - seconds) < 0.9
        assert abs(profile.total / 99 - seconds) < 1.5
        assert profile.share("clock_nanosleep") > 0.9, profile


def test_requests_past_the_limits_are_refused_and_the_rest_answered_at_the_end(serve, target):
    served = serve(target.pid, "--no-auth")
    for query in ("301", "-1", "soon", "99999999999999999999"):
        assert served.get(f"/debug/pprof/profile?seconds={query}")[0] == 400
    assert served.get("/metrics", method="POST")[0] == 405
    assert served.get("/debug/pprof/heap")[0] == 404
    assert served.get("/metrics?" + "x" * 20000)[0] == 414
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(served.get, "/debug/pprof/profile?seconds=300") for _ in range(8)]
        served.wait_for_requests(8)
        assert served.get("/debug/pprof/profile?seconds=1")[0] == 429
        let_work(target.pid, 1)
        target.kill()
        for answer in waiting:
            status, body = answer.result()
            assert status == 200 and b"seventy" in gzip.decompress(body)
    assert served.process.wait() == 0


def test_connections_past_the_limit_are_closed_at_once(serve, target):
    served = serve(target.pid, "--no-auth")
    address = ("127.0.0.1", int(served.url.rsplit(":", 1)[1]))
    held = [socket.create_connection(address) for _ in range(64)]
    with socket.create_connection(address, timeout=8) as extra:
        assert extra.recv(1) == b""
    for connection in held:
        connection.close()


def test_an_address_in_use_gets_a_clear_error(serve, target):
    address = serve(target.pid, "--no-auth").url.removeprefix("http://")
    done = spoor("serve", "-p", target.pid, "--no-auth", "--listen", address, status=1)
    assert "already in use; choose another address with --listen" in done.stderr
