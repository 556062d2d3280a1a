import hashlib
import http.server
import multiprocessing
import socket
import threading
import time

import pytest

from kinesight_models import MANIFEST, Entry, cache_dir, derived, fetch

CONTENT = bytes(range(256)) * 1000
NAME = "net.tflite"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        manner = self.server.script.pop(0) if self.server.script else "whole"
        if manner == "missing":
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        time.sleep(0.5 * (manner == "slow"))
        self.wfile.write({"cut": CONTENT[:100_000], "wrong": CONTENT[::-1]}.get(manner, CONTENT))

    def log_message(self, *_):
        pass


def publish(port, patch=MANIFEST.__setitem__):
    url = f"http://127.0.0.1:{port}/{NAME}"
    patch(NAME, Entry(url, hashlib.sha256(CONTENT).hexdigest(), "CC0"))


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.setenv("KINESIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("KINESIGHT_MIRROR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server(monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests = [], 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        publish(server.server_port, lambda *item: monkeypatch.setitem(MANIFEST, *item))
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_and_again_if_it_rots(server):
    assert fetch(NAME).read_bytes() == CONTENT
    assert (fetch(NAME), server.requests) == (cache_dir() / NAME, 1)
    fetch(NAME).write_bytes(CONTENT[:-1])
    assert (fetch(NAME).read_bytes(), server.requests) == (CONTENT, 2)


def test_a_cut_transfer_is_tried_again(server):
    server.script = ["cut", "wrong"]
    assert fetch(NAME).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("manner", "cause"),
    [("cut", "broke off"), ("wrong", "wrong SHA-256"), ("missing", "Not Found")],
)
def test_a_bad_download_leaves_nothing(server, manner, cause):
    server.script = [manner] * 9
    with pytest.raises(OSError, match=cause):
        fetch(NAME)
    assert [path for path in cache_dir().iterdir() if path.suffix != ".lock"] == []


def test_offline_it_says_what_to_put_where(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        publish(deaf.getsockname()[1], lambda *item: monkeypatch.setitem(MANIFEST, *item))
        with pytest.raises(OSError) as caught:
            fetch(NAME)
    assert f"put {MANIFEST[NAME].url} in {cache_dir()}" in str(caught.value)
    (cache_dir() / NAME).write_bytes(CONTENT)
    assert fetch(NAME).read_bytes() == CONTENT


def fetch_with_others(port, barrier):
    publish(port)
    barrier.wait(60)
    assert fetch(NAME).read_bytes() == CONTENT


def test_two_processes_share_one_download(server):
    server.script = ["slow"]
    context = multiprocessing.get_context("spawn")
    arguments = (server.server_port, context.Barrier(2))
    processes = [context.Process(target=fetch_with_others, args=arguments) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert ([process.exitcode for process in processes], server.requests) == ([0, 0], 1)


def test_the_mirror_comes_first_unless_its_copy_is_wrong(server, tmp_path, caplog):
    (tmp_path / NAME).write_bytes(CONTENT)
    assert (fetch(NAME), server.requests) == (cache_dir() / NAME, 0)
    fetch(NAME).unlink()
    (tmp_path / NAME).write_bytes(b"something else")
    assert (fetch(NAME).read_bytes(), server.requests) == (CONTENT, 1)
    assert "ignoring" in caplog.text


def test_a_cache_that_cannot_be_written(server, tmp_path):
    cache_dir().write_text("a file, where the folder should be")
    assert derived("key", lambda: b"built") == b"built"
    with pytest.raises(OSError, match="set KINESIGHT_CACHE"):
        fetch(NAME)
    (tmp_path / NAME).write_bytes(CONTENT)
    assert fetch(NAME) == tmp_path / NAME


def test_derived_files_are_reused_unless_damaged():
    assert derived("key", lambda: b"first") == derived("key", lambda: b"second") == b"first"
    path = cache_dir() / "derived/key"
    for damage in (b"", path.read_bytes()[:-1], b"F" + path.read_bytes()[1:]):
        path.write_bytes(damage)
        assert derived("key", lambda damage=damage: damage + b"!") == damage + b"!"


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"test_couple\.jpg"):
        fetch("../passwords")


def test_the_manifest_matches_the_real_files(mirror):
    for name, entry in MANIFEST.items():
        assert hashlib.sha256((mirror / name).read_bytes()).hexdigest() == entry.sha256
