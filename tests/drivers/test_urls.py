from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight_drivers.urls import escaped, public_name, redact


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("rtsp://cam.local:554/Streaming/101", "rtsp://cam.local:554/Streaming/101"),
        ("RTSP://admin:hunter2@cam/live", "rtsp://cam/live"),
        ("rtsps://admin:hun@ter/2#?x@[::1]:322/live", "rtsps://[::1]:322/live"),
        ("rtsp://admin:12/hunter2@cam/live", "rtsp://cam/live"),
        ("rtsp://admin:12/hunter=2@cam/live", "rtsp://..."),
        ("rtsp://me@example.org:hunter2@cam", "rtsp://cam"),
        ("rtsp://cam/video?user=admin&pwd=hunter2", "rtsp://cam/video"),
        ("rtsp://cam:554/video?pwd=x@hunter2", "rtsp://..."),
        ("rtsp://admin:hunter2@cam/video?pwd=x@hunter2", "rtsp://..."),
        ("rtsp://cam/user=admin_password=hunter2_channel=1.sdp", "rtsp://cam/"),
        ("rtsp://cam/admin:hunter2/main", "rtsp://cam/"),
    ],
)
def test_names_hold_no_password(url, name):
    assert public_name(url) == name
    assert redact(f"cannot open '{url}': refused") == f"cannot open '{name}': refused"


def test_other_text_is_left_alone():
    text = "open http://127.0.0.1:8000/?token=abc, or write to a@b.org"
    assert redact(text) == text
    assert redact("mqtt://me:hunter2@broker:1883 is away") == "mqtt://broker:1883 is away"


@given(st.text("ab@/:#?&= é!", max_size=12))
def test_any_typed_password_reaches_the_server_whole(password):
    url = f"rtsp://admin:{password}@cam:554/live?x=1"
    parts = urlsplit(escaped(url))
    assert (parts.hostname, parts.path, unquote(parts.password)) == ("cam", "/live", password)
    assert escaped(escaped(url)) == escaped(url)
