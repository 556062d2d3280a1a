import signal
import ssl
import time
import traceback
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from kinesight_drivers import tls
from kinesight_drivers.camera import LoginRefusedError, Request, Timeouts
from kinesight_drivers.frames import network
from kinesight_drivers.frames.encoding import encode_picture
from tests.fakes.rtsp import PASSWORD
from tests.fakes.web_camera import make_certificate, web_camera
from tests.media import number_of, numbered, write_video

pytest_plugins = ["tests.fakes.fixtures"]

REQUEST = Request((640, 480), 30, Timeouts(30, 20))


def test_frames_arrive_in_colour_on_our_clock(rtsp_server):
    before_ns = time.monotonic_ns()
    with closing(network.shots(rtsp_server.url, REQUEST)) as shots:
        taken = list(islice(shots, 10))
    assert all(before_ns < shot.captured_ns <= time.monotonic_ns() for shot in taken)
    rgb = taken[-1].frame.rgb
    assert rgb.shape == (240, 320, 3)
    assert np.abs(np.median(rgb, axis=(0, 1)) - (0xC0, 0x30, 0x20)).max() < 12


def test_no_failure_shows_the_password(rtsp_server):
    def failure(url):
        with pytest.raises(OSError, match=rtsp_server.name) as caught:
            next(network.shots(url, REQUEST))
        assert "s3cr" not in "".join(traceback.format_exception(caught.value))
        return str(caught.value)

    assert "401" in failure(rtsp_server.url.replace(PASSWORD, "s3cr-wrong"))
    assert "404" in failure(rtsp_server.url + "-missing?password=s3cr")
    rtsp_server.kill()
    assert "refused" in failure(rtsp_server.url)


def test_a_frozen_server_is_an_error_and_not_a_hang(rtsp_server):
    shots = network.shots(rtsp_server.url, Request((640, 480), 30, Timeouts(30, 1)))
    next(shots)
    rtsp_server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(OSError, match="no answer in time"):
        for _ in shots:
            pass


def test_a_decoder_that_falls_behind_skips_to_the_newest_key_frame(monkeypatch):
    now = SimpleNamespace(ns=0)
    monkeypatch.setattr(network, "time", SimpleNamespace(monotonic_ns=lambda: now.ns))

    def waiting_after(count):
        def packets():
            for number in range(count):
                now.ns = number * 40_000_000
                yield SimpleNamespace(number=number, is_keyframe=number % 5 == 0)

        with network._Backlog(packets()) as backlog:
            backlog._thread.join()
            return [arrival.packet.number for arrival in backlog], backlog.take_skipped()

    assert waiting_after(7) == ([0, 1, 2, 3, 4, 5, 6], 0)
    assert waiting_after(23) == ([20, 21, 22], 20)


def take(url, count, request=REQUEST):
    with closing(network.shots(url, request)) as shots:
        return list(islice(shots, count))


def test_a_wrong_rtsp_login_is_told_from_other_failures(rtsp_server):
    with pytest.raises(LoginRefusedError):
        take(rtsp_server.url.replace(PASSWORD, "wrong"), 1)


@pytest.mark.parametrize("path", ["stream", "stream-bare"])
def test_mjpeg_over_http_is_timed_by_its_arrival(tmp_path, path):
    with web_camera(tmp_path, login=f"me:{PASSWORD}") as server:
        before_ns = time.monotonic_ns()
        taken = take(f"http://me:{PASSWORD}@{server.place}/{path}", 20)
    numbers = [number_of(shot.frame.rgb) for shot in taken]
    assert numbers == sorted(set(numbers))
    assert all(before_ns < shot.captured_ns <= time.monotonic_ns() for shot in taken)


@pytest.mark.parametrize("kind", ["ended", "live", "file"])
def test_hls_and_files_come_at_their_own_pace(tmp_path, kind):
    name = "a.mp4" if kind == "file" else "a.m3u8"
    flags = (
        {"hls_time": "0.2", "hls_list_size": "0"} if kind != "file" else {"movflags": "faststart"}
    )
    if kind == "live":
        flags["hls_flags"] = "omit_endlist"
    pictures = [numbered(number) for number in range(25)]
    write_video(tmp_path / name, pictures, options={"g": "5"}, container_options=flags)
    with web_camera(tmp_path) as server:
        began_s = time.monotonic()
        taken = take(f"http://{server.place}/{name}", 1 if kind == "live" else 99)
    if kind == "live":
        assert number_of(taken[0].frame.rgb) >= 10  # near the newest segment
    else:
        assert number_of(taken[-1].frame.rgb) == 24
        assert len(taken) + sum(shot.lost_frames for shot in taken) >= 22
        assert time.monotonic() - began_s > 0.9


def test_an_address_of_one_picture_is_polled_and_a_page_is_no_video(tmp_path):
    (tmp_path / "now.jpg").write_bytes(encode_picture(numbered(7), "jpeg"))
    with web_camera(tmp_path) as server:
        taken = take(f"http://{server.place}/now.jpg", 2)
        assert [number_of(shot.frame.rgb) for shot in taken] == [7, 7]
        page = f"http://{server.place}/?password=s3cr"
        with pytest.raises(OSError, match="not video") as caught:
            take(page, 1)
    assert "s3cr" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("scheme", ["rtsps", "https"])
@pytest.mark.parametrize(
    ("subject", "address", "signed", "trusted", "outcome"),
    [
        ("/CN=cam", "127.0.0.1", False, None, r"not trusted \(self.signed.*camera_ca"),
        ("/CN=cam", "127.0.0.1", False, "ca", "not trusted"),
        ("/CN=cam", None, False, "own", "404"),
        ("/CN=cam", "127.0.0.9", True, "own", "404"),
        ("/CN=cam", "127.0.0.1", True, "ca", "404"),
        ("/CN=cam", "127.0.0.9", True, "ca", "IP address mismatch"),
        ("/O=maker", None, False, "own", "no host name"),
    ],
)
def test_a_certificate_is_verified(tmp_path, scheme, subject, address, signed, trusted, outcome):
    """A 404 comes from beyond the handshake."""
    ca = make_certificate(tmp_path / "ca.pem", "/CN=authority")
    own = make_certificate(tmp_path / "own.pem", subject, address, ca if signed else None)
    request = REQUEST._replace(ca_file={"ca": ca, "own": own}.get(trusted))
    with web_camera(tmp_path, own) as server, pytest.raises(OSError, match=outcome):
        take(f"{scheme}://me:{PASSWORD}@{server.place}/missing", 1, request)


def test_https_gives_mjpeg_but_never_fetches_a_segment_unverified(tmp_path):
    pictures = [numbered(number) for number in range(5)]
    write_video(tmp_path / "a.m3u8", pictures)
    own = make_certificate(tmp_path / "own.pem", "/CN=cam", "127.0.0.1")
    request = REQUEST._replace(ca_file=own)
    with web_camera(tmp_path, own) as server:
        assert take(f"https://{server.place}/stream", 1, request)
        with pytest.raises(OSError, match="segments"):
            take(f"https://{server.place}/a.m3u8", 1, request)
    assert set(server.paths) == {"/stream", "/a.m3u8"}


def test_a_home_made_authority_is_trusted_under_python_313s_defaults(tmp_path, monkeypatch):
    def strict(create=ssl.create_default_context, **options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    ca = make_certificate(tmp_path / "ca.pem", "/CN=authority")
    with web_camera(tmp_path, make_certificate(tmp_path / "a.pem", "/CN=a", "127.0.0.1", ca)) as s:
        with pytest.raises(ssl.SSLCertVerificationError):
            tls._certificate(f"https://{s.place}", strict(cafile=ca), 10)
        monkeypatch.setattr(ssl, "create_default_context", strict)
        assert tls._certificate(f"https://{s.place}", tls.client_context(ca, "mqtt_ca"), 10)
    with pytest.raises(ValueError, match=r"mqtt_ca .*ca\.key holds no certificate"):
        tls.client_context(tmp_path / "ca.key", "mqtt_ca")
