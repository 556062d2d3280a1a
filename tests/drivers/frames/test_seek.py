"""Frames read by number must be those of a full decode, whatever the file."""

import shutil
import subprocess

import av
import numpy as np
import pytest

from kinesight_drivers.frames import seek
from kinesight_drivers.frames.seek import SeekableVideo
from kinesight_drivers.frames.video import VideoFile
from tests.clips.videos import full_decode, make_video


def x264(more=""):
    return {"x264-params": f"keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:{more}"}


X265 = {"preset": "ultrafast", "x265-params": "keyint=12:bframes=4:log-level=none:pools=none"}
SEEKING = {
    "b_frames.mp4": ("libx264", x264()),
    "b_frames.mkv": ("libx264", x264()),
    "b_frames.ts": ("libx264", x264()),
    "b_frames.flv": ("libx264", x264()),
    "open_groups.mp4": ("libx264", x264("open-gop=1")),
    "open_groups.mkv": ("libx264", x264("open-gop=1")),
    "one_group.mov": ("libx264", x264("keyint=500")),
    "hevc.mp4": ("libx265", X265),
    "hevc.mkv": ("libx265", X265),
    "vp9.webm": ("libvpx-vp9", {"g": "12", "cpu-used": "8"}),
    "av1.mp4": ("libsvtav1", {"g": "12", "preset": "12", "svtav1-params": "lp=1"}),
    "ffv1.mkv": ("ffv1", None),
    "mpeg4.mp4": ("mpeg4", {"g": "12", "bf": "2"}),
    "mpeg4.avi": ("mpeg4", {"g": "12"}),
    "mpeg2.ts": ("mpeg2video", {"g": "12", "bf": "2"}),
    "mjpeg.avi": ("mjpeg", None),
}
AWKWARD = {
    "b_frames.avi": ("libx264", x264()),
    "bare.h264": ("libx264", x264()),
    "gradual_refresh.mp4": ("libx264", x264("intra-refresh=1:bframes=0:ref=1")),
    "interlaced.ts": ("libx264", x264("interlaced=1")),
    "vp8.webm": ("libvpx", {"g": "12", "cpu-used": "8"}),
    "mpeg2.mpg": ("mpeg2video", {"g": "12", "bf": "2"}),
    "loop.gif": ("gif", None),
}


def check_against_full_decode(path, threads=1):
    pictures = full_decode(path)
    times_us = [t_us for _, t_us, _ in VideoFile(path).frames()]
    count = len(pictures)
    video = SeekableVideo(path, threads)
    assert len(video) == count
    rng = np.random.default_rng(0)
    alone = [[index] for index in (0, *range(8, 15), count - 1)]
    for picked in [*alone, range(count), range(1, count, 5), *rng.integers(0, count, (3, 6))]:
        found = list(video.frames(picked))
        assert [index for index, _, _ in found] == sorted(set(picked))
        for index, t_us, frame in found:
            assert t_us == times_us[index]
            np.testing.assert_array_equal(frame.rgb, pictures[index], f"frame {index}")
    return video


@pytest.mark.parametrize("vary_rate", [False, True])
@pytest.mark.parametrize("name", SEEKING)
def test_seeking_is_exact(tmp_path, name, vary_rate):
    path = make_video(tmp_path / name, *SEEKING[name], vary_rate=vary_rate)
    assert check_against_full_decode(path, threads=2 if vary_rate else 1).seeks


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_files_are_exact_too(tmp_path, name):
    check_against_full_decode(make_video(tmp_path / name, *AWKWARD[name], count=40))


@pytest.mark.parametrize("flags", ["frag_keyframe+empty_moov", "frag_keyframe", "dash+global_sidx"])
def test_fragmented_mp4(tmp_path, flags):
    path = make_video(tmp_path / "a.mp4", options=x264(), muxer={"movflags": flags})
    assert check_against_full_decode(path).seeks


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("name", ["b_frames.mp4", "open_groups.mp4", "hevc.mp4"])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_file_trimmed_without_encoding(tmp_path, name, suffix):
    """It starts with packets that an edit list hides, or that lack their references."""
    whole, part = make_video(tmp_path / name, *SEEKING[name]), tmp_path / f"part{suffix}"
    trim = ["-ss", "0.7", "-i", whole, "-t", "1.5", "-c", "copy", part]
    subprocess.run(["ffmpeg", "-v", "error", *trim], check=True)
    check_against_full_decode(part)


def test_real_footage(data):
    assert check_against_full_decode(data / "clips/two_people_walking.mp4").seeks


def test_frames_that_share_a_timestamp_are_exact_and_take_one_pass(data, monkeypatch):
    path, passes = data / "home/s3_ADL_07.mp4", []
    monkeypatch.setattr(seek, "open_footage", lambda *_: passes.append(path) or VideoFile(path))
    video = SeekableVideo(path)
    found = list(video.frames(range(40, 60)))
    assert (len(video), len(passes)) == (100, 1)
    expected = list(VideoFile(path).frames())[40:60]
    assert [each[:2] for each in found] == [each[:2] for each in expected]
    assert np.array_equal([each[2].rgb for each in found], [each[2].rgb for each in expected])


def test_only_what_is_needed_is_decoded(tmp_path, monkeypatch):
    video = SeekableVideo(make_video(tmp_path / "a.mp4", options=x264(), count=240))
    decoded, decode_until = [], seek._decode_until

    def spy(*arguments):
        for frame in decode_until(*arguments):
            decoded.append(frame.pts)
            yield frame

    monkeypatch.setattr(seek, "_decode_until", spy)
    assert [index for index, _, _ in video.frames([226, 120])] == [120, 226]
    assert 2 <= len(decoded) < 1 + 11  # a keyframe, and part of the way to an eleventh frame


@pytest.mark.parametrize("name", ["b_frames.mp4", "b_frames.mkv", "mjpeg.avi"])
def test_a_cut_file_is_refused(tmp_path, name):
    muxer = {"movflags": "faststart"} if name.endswith("mp4") else None
    path = make_video(tmp_path / name, *SEEKING[name], muxer=muxer)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match="cut short"):
        SeekableVideo(path)


def test_damage_on_the_way_to_a_frame_is_reported(tmp_path):
    path = make_video(tmp_path / "a.mp4", options=x264())
    with av.open(str(path)) as container:
        position = list(container.demux(video=0))[25].pos
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"\xff" * 8)
    with pytest.raises(ValueError, match="damaged"):
        list(SeekableVideo(path, threads=1).frames([30]))


@pytest.mark.parametrize("index", [-1, 10])
def test_an_index_out_of_range(tmp_path, index):
    video = SeekableVideo(make_video(tmp_path / "a.mp4", count=10))
    with pytest.raises(ValueError, match=f"10 frames, so no frame {index}"):
        list(video.frames([0, index]))
