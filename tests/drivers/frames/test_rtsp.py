import signal
import time
import traceback
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from kinesight_drivers.camera import Request, Timeouts
from kinesight_drivers.frames import rtsp
from tests.fakes.rtsp import PASSWORD

pytest_plugins = ["tests.fakes.fixtures"]

REQUEST = Request((640, 480), 30, Timeouts(30, 20))


def test_frames_arrive_in_colour_on_our_clock(rtsp_server):
    before_ns = time.monotonic_ns()
    with closing(rtsp.shots(rtsp_server.url, REQUEST)) as shots:
        taken = list(islice(shots, 10))
    assert all(before_ns < shot.captured_ns <= time.monotonic_ns() for shot in taken)
    rgb = taken[-1].frame.rgb
    assert rgb.shape == (240, 320, 3)
    assert np.abs(np.median(rgb, axis=(0, 1)) - (0xC0, 0x30, 0x20)).max() < 12


def test_no_failure_shows_the_password(rtsp_server):
    def failure(url):
        with pytest.raises(OSError, match=rtsp_server.name) as caught:
            next(rtsp.shots(url, REQUEST))
        assert "s3cr" not in "".join(traceback.format_exception(caught.value))
        return str(caught.value)

    assert "401" in failure(rtsp_server.url.replace(PASSWORD, "s3cr-wrong"))
    assert "404" in failure(rtsp_server.url + "-missing?password=s3cr")
    rtsp_server.kill()
    assert "refused" in failure(rtsp_server.url)


def test_a_frozen_server_is_an_error_and_not_a_hang(rtsp_server):
    shots = rtsp.shots(rtsp_server.url, Request((640, 480), 30, Timeouts(30, 1)))
    next(shots)
    rtsp_server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(OSError, match="no answer in time"):
        for _ in shots:
            pass


def test_a_decoder_that_falls_behind_skips_to_the_newest_key_frame(monkeypatch):
    now = SimpleNamespace(ns=0)
    monkeypatch.setattr(rtsp, "time", SimpleNamespace(monotonic_ns=lambda: now.ns))

    def waiting_after(count):
        def packets():
            for number in range(count):
                now.ns = number * 40_000_000
                yield SimpleNamespace(number=number, is_keyframe=number % 5 == 0)

        with rtsp._Backlog(packets()) as backlog:
            backlog._thread.join()
            return [arrival.packet.number for arrival in backlog], backlog.take_skipped()

    assert waiting_after(7) == ([0, 1, 2, 3, 4, 5, 6], 0)
    assert waiting_after(23) == ([20, 21, 22], 20)
