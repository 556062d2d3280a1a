import subprocess
from shutil import which

import av
import numpy as np
import pytest

from kinesight_drivers.frames.video import VideoFile, VideoWriter
from tests.media import number_of, numbered, write_video

PICTURES = [numbered(number) for number in range(60)]
OPEN_GROUPS = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}


def seen(video, start_us=0):
    return [(index, t_us, number_of(frame.rgb)) for index, t_us, frame in video.frames(start_us)]


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.mkv", "a.ts", "a.avi", "a.h264"])
def test_frames_come_in_order_and_a_late_start_agrees(tmp_path, name):
    video = VideoFile(write_video(tmp_path / name, PICTURES, options=OPEN_GROUPS))
    everything = seen(video)
    assert everything == [(number, 40_000 * number, number) for number in range(60)]
    for first in (1, 11, 12, 13, 35, 36, 59, 60):
        assert seen(video, 40_000 * first - 1) == everything[first:]
        assert seen(video, 40_000 * first) == everything[first:]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_frame_rate_keeps_its_times(tmp_path, name):
    times_ms = [0, 10, 50, 60, 500, 533, 2000, 2010]
    video = VideoFile(write_video(tmp_path / name, PICTURES[:8], times_ms))
    assert [t_us for _, t_us, _ in video.frames()] == [1000 * t for t in times_ms]


@pytest.mark.parametrize("degrees", [90, -90, 180])
def test_a_rotation_tag_is_obeyed(tmp_path, degrees):
    stored = [np.rot90(picture, -degrees // 90) for picture in PICTURES[5:8]]
    video = VideoFile(write_video(tmp_path / "phone.mp4", stored, rotation=degrees))
    assert (video.width, video.height) == (96, 64)
    for index, _, frame in video.frames():
        assert number_of(frame.rgb) == number_of(frame.gray[..., None].repeat(3, 2)) == 5 + index


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuv444p", "yuv420p10le", "gray", "bgr0"])
def test_odd_sizes_and_pixel_formats(tmp_path, pix_fmt):
    path = write_video(tmp_path / "a.mkv", [numbered(77, 97, 65)], codec="ffv1", pix_fmt=pix_fmt)
    ((_, _, frame),) = VideoFile(path).frames()
    assert frame.rgb.shape == (65, 97, 3)
    assert frame.gray.shape == (65, 97)
    assert number_of(frame.rgb) == 77


@pytest.mark.skipif(not which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("matrix", ["bt709", "smpte170m"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize("codec", ["libx264", "libvpx-vp9"])
def test_colour_tags_are_obeyed(tmp_path, matrix, levels, codec):
    command = (
        "ffmpeg -v error -f lavfi -i color=0xD03020:s=64x64:d=0.1,format=rgb24 "
        f"-vf scale=out_color_matrix={matrix}:out_range={levels} -pix_fmt yuv420p "
        f"-colorspace {matrix} -color_range {levels} -c:v {codec} a.mkv"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    _, _, frame = next(VideoFile(tmp_path / "a.mkv").frames())
    assert frame.rgb[32, 32] == pytest.approx([0xD0, 0x30, 0x20], abs=4)


@pytest.mark.skipif(not which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_a_trimmed_video_with_longer_sound_is_whole(tmp_path, name):
    write_video(tmp_path / "a.mp4", PICTURES)
    command = f"ffmpeg -v error -ss 1 -i a.mp4 -f lavfi -i sine=d=4 -c:v copy {name}"
    subprocess.run(command.split(), cwd=tmp_path, check=True)
    frames = seen(VideoFile(tmp_path / name))
    assert (frames[0][:2], frames[-1][2]) == ((0, 0), 59)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("share", [0.3, 0.5, 0.77])
def test_a_cut_file_gives_its_frames_and_then_says_so(tmp_path, name, share):
    flags = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, PICTURES, options={"bf": "0"}, container_options=flags)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    numbers = []
    with pytest.raises(ValueError, match=f"{name} is cut short"):
        numbers.extend(number_of(frame.rgb) for _, _, frame in VideoFile(path).frames())
    assert numbers == list(range(len(numbers)))
    assert len(numbers) >= 60 * share - 6


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "is empty"), (b"hello " * 99, "is not a video")]
)
def test_what_is_no_video_is_named(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(ValueError, match=f"a.mp4 {cause}"):
        VideoFile(tmp_path / "a.mp4")


def test_a_name_is_never_a_protocol(tmp_path, monkeypatch):
    write_video(tmp_path / "12:30 café.mp4", PICTURES[:2])
    monkeypatch.chdir(tmp_path)
    assert len(seen(VideoFile("12:30 café.mp4"))) == 2


@pytest.mark.parametrize("fragmented", [False, True])
def test_written_video_keeps_times_and_suits_browsers(tmp_path, fragmented):
    writer = VideoWriter(tmp_path / "new" / "a.mp4", fragmented=fragmented)
    times_us = [0, 100_000, 130_000, 900_000]
    for number, t_us in enumerate(times_us):
        writer.write(numbered(number, *((97, 65) if number < 3 else (194, 130))), 5_000_000 + t_us)
    writer.close()
    path = tmp_path / "new" / "a.mp4"
    assert seen(VideoFile(path)) == [(number, t, number) for number, t in enumerate(times_us)]
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 98, 66)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
