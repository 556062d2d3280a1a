import os
from contextlib import closing

import pytest
from PIL import Image

from kinesight import Pipeline
from kinesight.batch.tree import find_inputs
from kinesight_drivers.frames.suffixes import VIDEO_SUFFIXES
from kinesight_drivers.frames.writer import VideoWriter
from tests.media import Counting, number_of, numbered, read_jsonl, write_video


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "mes photos d'été"
    (folder / "sub.jpg").mkdir(parents=True)
    for number, name in enumerate(["img1.JPG", "IMG2.png", "img10.jpeg"]):
        Image.fromarray(numbered(number)).save(folder / name)
    for stray in ["notes.txt", ".DS_Store", "._img1.JPG", "Thumbs.db", "old.mp4", "list.csv"]:
        (folder / stray).write_text("stray")
    return folder


def test_a_folder_gives_its_pictures_in_counting_order(folder):
    packets = list(Pipeline(folder, poses=False))
    assert [number_of(packet.frame.rgb) for packet in packets] == [0, 1, 2]
    assert packets[2].source == str(folder / "img10.jpeg")
    assert all(packet.still for packet in packets)


def test_a_folder_gives_a_recorder_s_videos_and_counts_what_it_passes_over(tmp_path, caplog):
    caplog.set_level("INFO")
    video = write_video(tmp_path / ".a.mp4", [numbered(5)])
    for name in ("a.dav", "b.MXF", "c.dv", "d.xyz", "e.xyz", "f.txt", "index"):
        (tmp_path / name).write_bytes(video.read_bytes())
    names = ["a.dav", "b.MXF", "c.dv"]
    assert [each.paths[0].name for each in Pipeline(tmp_path, poses=False).sources] == names
    found = find_inputs(tmp_path, VIDEO_SUFFIXES, (), lambda _: True)
    assert list(map(str, found)) == names
    others = "passing over 4 file(s): 2 .xyz, 1 .txt, 1 with no ending"
    assert [others in message for message in caplog.messages] == [True, True]


def test_fps_makes_a_sequence(folder):
    packets = list(Pipeline(folder, poses=False, fps=8))
    assert [(each.t_us, each.still) for each in packets] == [(n * 125_000, False) for n in range(3)]


def test_bad_pictures_are_each_named_and_the_rest_are_kept(folder, tmp_path, caplog):
    (folder / "img0.jpg").write_bytes(b"")
    (folder / "img3.jpg").write_bytes(b"text")
    with pytest.raises(ValueError, match=r"img3\.jpg is not a picture"):
        Pipeline(folder, poses=False, out=tmp_path / "a.jsonl").run()
    assert "img0.jpg is empty" in caplog.text
    assert [line["frame"] for line in read_jsonl(tmp_path / "a.jsonl")] == [1, 2, 4]


def test_sources_run_in_turn_and_each_starts_afresh(folder, tmp_path):
    video = write_video(tmp_path / "a.mp4", [numbered(5), numbered(6)])
    packets = list(Pipeline(video, folder / "IMG2.png", video, poses=False))
    assert [number_of(packet.frame.rgb) for packet in packets] == [5, 6, 1, 5, 6]
    assert [packet.first for packet in packets] == [True, False, True, True, False]


def test_a_name_that_is_not_utf8_can_be_written(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.png")
    Image.fromarray(numbered(0)).save(path)
    Pipeline(path, poses=False, out=[tmp_path / "a.jsonl", tmp_path / "a.csv"]).run()
    assert read_jsonl(tmp_path / "a.jsonl")[0]["source"].endswith("caf\ufffd.png")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "name a source"),
        (["missing.mp4"], "No such file"),
        ([""], "No such file"),
        (["."], "holds no images"),
        (["camera", "."], "cannot be mixed"),
        (["ftp://me:secret@localhost/a.mp4"], "^ftp://localhost/a.mp4: the only"),
    ],
)
def test_what_cannot_be_read_is_refused_at_once(tmp_path, monkeypatch, names, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((OSError, ValueError), match=cause):
        Pipeline(*names)


def test_files_that_cannot_be_opened_hold_up_no_others(tmp_path, caplog):
    (tmp_path / "1.mp4").touch()
    (tmp_path / "2.mp4").write_text("still being recorded")
    write_video(tmp_path / "3.mp4", [numbered(5)])
    with pytest.raises(ValueError, match=r"2\.mp4 is not a video"):
        Pipeline(tmp_path, poses=False, out=tmp_path / "a.jsonl").run()
    assert "1.mp4 is empty" in caplog.text
    assert len(read_jsonl(tmp_path / "a.jsonl")) == 1


def test_heif_photos_are_not_passed_over_in_silence(folder):
    (folder / "IMG3.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    with pytest.raises(ValueError, match=r"IMG3\.HEIC is HEIF"):
        Pipeline(folder, poses=False).run()


def test_own_sources_and_files_keep_their_order(tmp_path):
    video = write_video(tmp_path / "a.mp4", [numbered(5)])
    packets = Pipeline(Counting(1), video, Counting(2), poses=False)
    assert [number_of(packet.frame.rgb) for packet in packets] == [0, 5, 0, 1]


def test_wide_pixels_stay_wide_through_a_flip_a_recording_and_a_drawn_video(tmp_path):
    with closing(VideoWriter(tmp_path / "a.mp4")) as writer:
        writer.write(numbered(0), 0, pixel_aspect=2)
    Pipeline(tmp_path / "a.mp4", poses=False, flip=True, out=tmp_path / "b.mcap").run()
    Pipeline(tmp_path / "b.mcap", poses=False, out=tmp_path / "c.mp4").run()
    assert [each.frame.pixel_aspect for each in Pipeline(tmp_path / "c.mp4", poses=False)] == [2]


def test_an_animation_among_stills_is_played_whole(folder):
    first, *others = (Image.fromarray(numbered(number)) for number in (7, 8, 9))
    first.save(folder / "img3.webp", save_all=True, append_images=others, duration=50)
    seen = [(number_of(p.frame.rgb), p.still) for p in Pipeline(folder, poses=False)]
    assert seen == [(0, True), (1, True), (7, False), (8, False), (9, False), (2, True)]
