"""Fixtures for tests of cameras. A test module names this one in `pytest_plugins`."""

import sys

import pytest

from tests.fakes import picamera, rtsp, video4linux
from tests.fakes.scene import QUADRANTS


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    if picamera.Picamera2.board is None:  # Keep clear of a real camera module.
        monkeypatch.setitem(sys.modules, "picamera2", None)
    return video4linux.Kernel(tmp_path / "kernel", monkeypatch)


@pytest.fixture
def board(monkeypatch):
    board = picamera.Board(monkeypatch)
    board.scene = QUADRANTS
    return board


@pytest.fixture
def rtsp_server():
    server = rtsp.Server()
    try:
        if not server.start():
            pytest.skip("needs GStreamer's RTSP server")
        yield server
    finally:
        server.kill()
