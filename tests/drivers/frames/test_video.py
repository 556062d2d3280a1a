import subprocess
from shutil import which

import av
import numpy as np
import pytest

from kinesight_drivers.frames.frame import ArrayFrame, resize
from kinesight_drivers.frames.video import VideoFile
from kinesight_drivers.frames.writer import VideoWriter
from tests.media import number_of, numbered, write_video

PICTURES = [numbered(number) for number in range(60)]
OPEN_GROUPS = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:open-gop=1"}


needs_ffmpeg = pytest.mark.skipif(not which("ffmpeg"), reason="needs ffmpeg")


def ffmpeg(folder, arguments):
    subprocess.run(["ffmpeg", "-v", "error", *arguments.split()], cwd=folder, check=True)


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


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, -90, 180])
def test_a_rotation_tag_is_obeyed(tmp_path, degrees, mirrored):
    stored = [np.rot90(each[:, :: -1 if mirrored else 1], -degrees // 90) for each in PICTURES[5:8]]
    video = VideoFile(write_video(tmp_path / "a.mp4", stored, rotation=degrees, mirrored=mirrored))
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


@needs_ffmpeg
@pytest.mark.parametrize("matrix", ["bt709", "smpte170m"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
@pytest.mark.parametrize("codec", ["libx264", "libvpx-vp9"])
def test_colour_tags_are_obeyed(tmp_path, matrix, levels, codec):
    ffmpeg(
        tmp_path,
        "-f lavfi -i color=0xD03020:s=1440x810:d=0.04,format=rgb24 "
        f"-vf scale=out_color_matrix={matrix}:out_range={levels} -pix_fmt yuv420p "
        f"-colorspace {matrix} -color_range {levels} -c:v {codec} a.mkv",
    )
    _, _, frame = next(VideoFile(tmp_path / "a.mkv").frames())
    assert frame.rgb[32, 32].tolist() == pytest.approx([0xD0, 0x30, 0x20], abs=4)
    assert frame.resized(8, 8)[4, 4].tolist() == pytest.approx([0xD0, 0x30, 0x20], abs=4)


@pytest.mark.parametrize(("degrees", "mirrored"), [(0, False), (90, False), (180, True)])
def test_parts_of_a_large_frame_agree_with_the_whole_which_is_not_converted(
    tmp_path, degrees, mirrored
):
    random = np.random.default_rng(0)
    picture = resize(random.integers(0, 256, (9, 16, 3), np.uint8), 1600, 900)
    path = write_video(tmp_path / "a.mp4", [picture], rotation=degrees, mirrored=mirrored)
    whole = ArrayFrame(next(VideoFile(path).frames())[2].rgb)
    frame = next(VideoFile(path).frames())[2]
    frame._make_rgb = None

    def differs(a, b):
        return np.abs(a.astype(int) - b).mean()

    assert differs(frame.resized(320, 180), whole.resized(320, 180)) < 2
    for edges in [(0, 0, 1, 1), (101, 203, 358, 404), (frame.width - 3, 7, frame.width, 900)]:
        assert differs(frame.cutout(edges, 64, 48), whole.cutout(edges, 64, 48)) < 3
    rows, columns = random.integers(0, 900, (2, 5, 40))
    assert differs(frame.colours_at(rows, columns), whole.rgb[rows, columns]) < 2
    assert frame.colours_at(rows[:0], columns[:0]).shape == (0, 40, 3)
    assert frame.reduced_gray.shape == (frame.height // 2, frame.width // 2)


@needs_ffmpeg
@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_a_trimmed_video_with_longer_sound_is_whole(tmp_path, name):
    write_video(tmp_path / "a.mp4", PICTURES)
    ffmpeg(tmp_path, f"-ss 1 -i a.mp4 -f lavfi -i sine=d=4 -c:v copy {name}")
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


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mov", "gif", "ts", "m2ts", "flv", "wmv", "ogv", "mkv", "avi"])
def test_a_cut_is_found_in_each_container_and_a_late_clock_is_no_cut(tmp_path, suffix):
    late = "" if suffix in ("gif", "avi", "ogv") else "-output_ts_offset 95442"
    ffmpeg(tmp_path, f"-f lavfi -i testsrc2=s=96x64:d=2 -movflags faststart {late} a.{suffix}")
    path = tmp_path / f"a.{suffix}"
    assert len(seen(VideoFile(path))) == 50
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 | 1])
    with pytest.raises(ValueError, match="is cut short"):
        seen(VideoFile(path))


def test_a_gap_anywhere_in_a_transport_stream_is_reported(tmp_path):
    path = write_video(tmp_path / "a.ts", PICTURES, options={"x264-params": "scenecut=0"})
    data = path.read_bytes()
    of_video = [at for at in range(0, len(data), 188) if data[at + 1] & 31 == 1]  # stream 0x100
    for at in of_video[30:-30:7]:
        path.write_bytes(data[:at] + data[at + 188 :])
        with pytest.raises(ValueError, match="damaged"):
            seen(VideoFile(path))


@pytest.mark.parametrize("count", [1, 2, 3, 13, 30])
def test_the_join_of_two_transport_streams_is_no_gap(tmp_path, count):
    path = write_video(tmp_path / "a.ts", PICTURES[:count])
    path.write_bytes(3 * path.read_bytes())
    assert [number for _, _, number in seen(VideoFile(path))] == 3 * list(range(count))


@pytest.mark.parametrize("kind", ["joined", "headless", "gradual"])
def test_a_late_start_agrees_on_odd_streams(tmp_path, kind):
    refresh = ":intra-refresh=1" if kind == "gradual" else ""
    options = {"x264-params": f"keyint=12:scenecut=0{refresh}"}
    path = write_video(tmp_path / "a.ts", PICTURES, options=options)
    data = path.read_bytes()
    path.write_bytes({"joined": 2 * data, "headless": data[188 * 50 :]}.get(kind, data))
    video = VideoFile(path)
    everything = seen(video)
    assert len(everything) == {"joined": 120, "headless": 48, "gradual": 60}[kind]
    for first in (13, 40, len(everything) - 1):
        assert seen(video, everything[first][1]) == everything[first:]


@needs_ffmpeg
def test_a_thumbnail_or_a_cover_is_not_the_video(tmp_path):
    write_video(tmp_path / "a.mp4", PICTURES)
    ffmpeg(tmp_path, "-i a.mp4 -frames:v 1 a.jpg")
    marks = "-disposition:0 0 -disposition:1 default"
    ffmpeg(tmp_path, f"-i a.jpg -i a.mp4 -map 0 -map 1 -c copy {marks} b.mkv")
    assert len(seen(VideoFile(tmp_path / "b.mkv"))) == 60
    ffmpeg(tmp_path, "-i a.jpg -f lavfi -i sine=d=1 -map 0 -map 1 -c:v copy song.mp3")
    with pytest.raises(ValueError, match="holds no video"):
        VideoFile(tmp_path / "song.mp3")


def test_the_shape_of_pixels_is_read_and_written(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4")
    writer.write(PICTURES[0], 0, pixel_aspect=4 / 3)
    writer.close()
    ((_, _, frame),) = VideoFile(tmp_path / "a.mp4").frames()
    assert (frame.width, frame.height, frame.pixel_aspect) == (96, 64, 4 / 3)


def test_tags_that_are_not_utf8_are_no_obstacle(tmp_path):
    path = write_video(tmp_path / "a.mp4", PICTURES[:2])
    assert b"VideoHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert len(seen(VideoFile(path))) == 2
