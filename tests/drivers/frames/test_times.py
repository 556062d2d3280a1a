import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from kinesight.clips import VideoFrames
from kinesight_drivers.frames.seek import SeekableVideo
from kinesight_drivers.frames.video import VideoFile, open_footage
from tests.media import number_of, numbered, write_video

PICTURES = [numbered(number, 64, 32) for number in range(60)]
STEADY_MS = [40 * number for number in range(60)]


def encoded(path, times_ms=STEADY_MS, b_frames=0):
    options = {"x264-params": f"keyint=12:scenecut=0:bframes={b_frames}:b-adapt=0"}
    return write_video(path, PICTURES[: len(times_ms)], times_ms, options=options)


def restamped(path, shifts_s, b_frames=0):
    """A steady video in which the frames that `shifts_s` numbers are stamped that much later."""
    with (
        av.open(str(encoded(path.with_name("steady.mp4"), b_frames=b_frames))) as source,
        av.open(str(path), "w") as target,
    ):
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                number, unit = round(packet.pts * packet.time_base * 25), packet.time_base
                # A muxer takes no frame that shows before it is decoded, so all start late.
                late_s = -min(0, *shifts_s.values())
                packet.pts += round((late_s + Fraction(shifts_s.get(number, 0))) / unit)
                packet.stream = stream
                target.mux(packet)
    return path


def assert_times(path, times_ms):
    """Reading it whole, starting late and seeking by number all give these times."""
    expected = [(number, 1000 * t_ms, number) for number, t_ms in enumerate(times_ms)]

    def seen(frames):
        return [(index, t_us, number_of(frame.rgb)) for index, t_us, frame in frames]

    video = open_footage(path)
    assert seen(video.frames()) == expected
    for first in range(1, len(expected), 7):
        assert seen(video.frames(expected[first][1])) == expected[first:]
        assert seen(SeekableVideo(path).frames([first])) == [expected[first]]
    return video


STRAYS = {
    "two ahead": {15: 300, 16: 300},
    "a keyframe": {24: 86_400 // 8},
    "the second": {1: 30},
    "half a second": {30: 0.82},
    "within a group": {13: 0.22, 14: 0.22},
    "whole groups": dict.fromkeys(range(10, 40), 5),
    "scattered": {5: 100, 6: 20, 20: 7, 57: 50},
}


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("kind", STRAYS)
def test_stray_timestamps_move_no_frame(tmp_path, kind, suffix, b_frames):
    video = assert_times(restamped(tmp_path / f"a.{suffix}", STRAYS[kind], b_frames), STEADY_MS)
    assert video.duration_us == pytest.approx(2_400_000, abs=100_000)


@pytest.mark.parametrize("suffix", ["mkv", "ts"])
@pytest.mark.parametrize("shifts_s", [{20: -3, 21: -3, 22: -3}, {0: 9}, {30: -0.04}])
def test_early_and_repeated_timestamps_move_no_frame(tmp_path, suffix, shifts_s):
    assert_times(restamped(tmp_path / f"a.{suffix}", shifts_s), STEADY_MS)


@pytest.mark.parametrize("first", [30, 59])
def test_times_beyond_an_mp4s_own_length_are_no_gap(tmp_path, first):
    assert_times(restamped(tmp_path / "a.mp4", dict.fromkeys(range(first, 60), 300)), STEADY_MS)


@pytest.mark.parametrize("step_s", [3600, 20, -3600, -20, -0.6])
def test_a_step_of_a_broadcast_clock_is_closed_up(tmp_path, step_s):
    joined = b""
    for first, start_s in (0, 4000), (30, 4000 + step_s):
        times_ms = [round(1000 * start_s) + t_ms for t_ms in STEADY_MS[first : first + 30]]
        joined += write_video(tmp_path / "part.ts", PICTURES[first:][:30], times_ms).read_bytes()
    (tmp_path / "a.ts").write_bytes(joined)
    video = assert_times(tmp_path / "a.ts", STEADY_MS)
    assert (video.count, video.duration_us) == (60, 2_400_000)


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize(
    ("suffix", "first", "gap_s"),
    [("mp4", 30, 3600), ("mp4", 1, 60), ("mp4", 59, 60), ("mkv", 31, 300), ("ts", 30, 8)],
)
def test_a_real_gap_stays(tmp_path, suffix, first, gap_s, b_frames):
    times_ms = [t_ms + 1000 * gap_s * (n >= first) for n, t_ms in enumerate(STEADY_MS)]
    assert_times(encoded(tmp_path / f"a.{suffix}", times_ms, b_frames), times_ms)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_time_lapse_keeps_its_times(tmp_path, suffix):
    times_ms = [15_000 * number for number in range(20)]
    video = assert_times(encoded(tmp_path / f"a.{suffix}", times_ms), times_ms)
    assert video.duration_us == 300_000_000


@pytest.mark.parametrize("seed", range(6))
def test_any_rising_times_are_kept(tmp_path, seed):
    steps_ms = np.random.default_rng(seed).choice([1, 10, 33, 33, 34, 70, 900, 20_000], 59)
    times_ms = [0, *np.cumsum(steps_ms).tolist()]
    assert_times(encoded(tmp_path / f"a.{['mp4', 'mkv'][seed % 2]}", times_ms, seed % 3), times_ms)


@pytest.mark.parametrize(
    ("name", "last_s"), [("spike.mp4", 2.833), ("clock_back.ts", 5.76), ("clock_forward.ts", 5.76)]
)
def test_real_files_and_their_clips(data, name, last_s):
    times_us = [t_us for _, t_us, _ in VideoFile(data / "cases" / name).frames()]
    assert times_us[-1] / 1e6 == pytest.approx(last_s, abs=0.001)
    frames = VideoFrames(data / "cases" / name, size=16)
    assert frames.take([3, 16, 34]).t_us.tolist() == [times_us[index] for index in (3, 16, 34)]


@pytest.mark.parametrize("name", ["a.webp", "a.png", "a.apng"])
def test_an_animation_has_all_its_frames_at_their_delays(tmp_path, name):
    first, *others = map(Image.fromarray, PICTURES[:9])
    delays_ms = [50, 50, 200, 50, 1000, 50, 50, 50, 50]
    first.save(tmp_path / name, save_all=True, append_images=others, duration=delays_ms)
    assert_times(tmp_path / name, [0, *np.cumsum(delays_ms[:-1]).tolist()])


@pytest.mark.parametrize("kind", ["mjpeg", "mpjpeg", "h264", "hevc", "mpeg2video"])
def test_a_bare_stream_takes_the_rate_that_it_is_given_or_else_its_own(tmp_path, kind):
    write_video(tmp_path / "a.mp4", PICTURES[:10], rate=50)
    command = f"ffmpeg -v quiet -i a.mp4 -x265-params log-level=0 -f {kind} bare"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    video = assert_times(tmp_path / "bare", [n * (40 if "jpeg" in kind else 20) for n in range(10)])
    assert video.rate_is_assumed == ("jpeg" in kind)
    frames = VideoFile(tmp_path / "bare", fps=8).frames(500_000)
    assert [each[:2] for each in frames] == [(n, 125_000 * n) for n in range(4, 10)]


@pytest.mark.parametrize("ending", [b"", b"\r\n", b"\r\n--frame\r\n", b"\r\n--frame--\r\n"])
def test_multipart_mjpeg_is_whole_however_it_ends_but_for_a_cut(tmp_path, ending):
    parts = []
    for picture in PICTURES[:5]:
        Image.fromarray(picture).save(tmp_path / "a.jpg")
        parts.append(
            b"--frame\r\nContent-Type: image/jpeg\r\n\r\n" + (tmp_path / "a.jpg").read_bytes()
        )
    (tmp_path / "a.mjpg").write_bytes(b"\r\n".join(parts) + ending)
    assert_times(tmp_path / "a.mjpg", STEADY_MS[:5])
    (tmp_path / "a.mjpg").write_bytes(b"\r\n".join(parts)[:-200])
    with pytest.raises(ValueError, match="cut short"):
        list(VideoFile(tmp_path / "a.mjpg").frames())


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"PK\x03\x04", "is not a video: it is a ZIP"),
        (b"%PDF-1.7", "is not a video: it is a PDF"),
        (b"\x89MCAP0\r\n", "is not a video: it is an MCAP"),
        (b"<!DOCTYPE html>", "is not a video: it is a web page"),
        (b"\x01\x02\x03", "is not a video, or its start"),
        (b"\0\0\0\x10ftypisom\0\0\0\0\0\1\0\0mdat", "is an MP4 that was cut before its index"),
    ],
)
def test_another_kind_of_file_is_called_what_it_is(tmp_path, start, cause):
    (tmp_path / "a.mp4").write_bytes(start + bytes(500))
    with pytest.raises(ValueError, match=f"a.mp4 {cause}"):
        VideoFile(tmp_path / "a.mp4")
