import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from kinesight import Pipeline
from tests.media import (
    KINESIGHT,
    kinesight,
    number_of,
    numbered,
    read_jsonl,
    wait_until,
    write_video,
)

PICTURES = [numbered(number) for number in range(40)]


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def feed(fifo, data, hold=None):
    """Write on a thread, and keep the pipe open until `hold` is set."""

    def write():
        with fifo.open("wb") as file:
            file.write(data)
            file.flush()
            if hold:
                hold.wait(60)

    threading.Thread(target=write, daemon=True).start()


@pytest.mark.parametrize(
    ("name", "fps", "step_us"),
    [
        ("a.h264", None, 50_000),
        ("a.h264", 8, 125_000),
        ("a.ts", None, 50_000),
        ("a.mkv", None, 50_000),
    ],
)
def test_a_pipe_gives_every_frame_at_its_time(tmp_path, fifo, name, fps, step_us):
    feed(fifo, write_video(tmp_path / name, PICTURES, rate=20).read_bytes())
    seen = [(p.t_us, number_of(p.frame.rgb)) for p in Pipeline(fifo, poses=False, fps=fps)]
    assert seen == [(number * step_us, number) for number in range(40)]


def test_standard_input(data, tmp_path):
    command = [KINESIGHT, "run", "-", "--no-poses", "--fps", "10", "--out", tmp_path / "a.jsonl"]
    subprocess.run(command, input=(data / "cases/multipart.mjpg").read_bytes(), check=True)
    assert [line["t_us"] for line in read_jsonl(tmp_path / "a.jsonl")] == [
        100_000 * n for n in range(35)
    ]


def test_untimed_frames_are_timed_by_their_arrival_in_real_time(data, fifo):
    def write():
        with fifo.open("wb", buffering=0) as file:
            file.write(stream := (data / "cases/bare.mjpeg").read_bytes())
            wait_until(lambda: seen)
            time.sleep(0.3)
            file.write(stream)

    seen = []
    threading.Thread(target=write, daemon=True).start()
    began_s = time.monotonic()
    for packet in Pipeline(fifo, poses=False, realtime=True):
        seen.append(packet)
    assert seen[-1].index == 69
    assert 0.3 <= seen[-1].t_us / 1e6 <= time.monotonic() - began_s


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "is empty"), (b"hello\n", "it is text"), (None, "index does not")]
)
def test_what_a_pipe_cannot_bring_is_named(tmp_path, fifo, content, cause):
    if content is None:
        pictures = [numbered(number, 320, 240) for number in range(10)]
        content = write_video(tmp_path / "a.mp4", pictures).read_bytes()
    feed(fifo, content)
    with pytest.raises(ValueError, match=cause):
        Pipeline(fifo, poses=False).run()


@pytest.mark.parametrize("name", ["a.mcap", "a.raw", "a.csv", "a.npz"])
def test_other_files_are_refused_from_a_pipe_without_waiting(tmp_path, name):
    os.mkfifo(tmp_path / name)
    with pytest.raises(ValueError, match="is a pipe"):
        Pipeline(tmp_path / name, poses=False)


def test_a_pipe_is_no_model_and_no_settings_for_the_service(fifo):
    with pytest.raises(ValueError, match=r"model.*is a pipe"):
        Pipeline([numbered(0)], model=fifo)
    assert "is a pipe" in kinesight("service", "run", "--config", fifo, timeout=60).stderr


def test_leaving_the_loop_does_not_wait_for_a_silent_writer(tmp_path, fifo):
    hold = threading.Event()
    feed(fifo, write_video(tmp_path / "a.ts", PICTURES).read_bytes(), hold)
    began_s = time.monotonic()
    with Pipeline(fifo, poses=False) as pipeline:
        assert any(packet.index == 33 for packet in pipeline)
    assert time.monotonic() - began_s < 30
    hold.set()


@pytest.mark.parametrize("name", ["pipe.h264", "pipe.jpg"])
def test_sigterm_ends_the_wait_for_a_writer(tmp_path, name):
    os.mkfifo(fifo := tmp_path / name)
    with subprocess.Popen([KINESIGHT, "run", fifo, "--no-poses"]) as process:
        try:
            folder = Path(f"/proc/{process.pid}/fd")

            def has_opened():
                with suppress(FileNotFoundError):  # It opens and closes others meanwhile.
                    return any(each.readlink() == fifo for each in folder.iterdir())

            wait_until(has_opened)
            process.send_signal(signal.SIGTERM)
            assert process.wait(20) == 143
        finally:
            process.kill()
