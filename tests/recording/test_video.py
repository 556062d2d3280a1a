"""Frames stored as H.264."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.clips import VideoFrames
from kinesight.core.packet import Packet
from kinesight.recording import RecordingOutput, writer
from kinesight_drivers.frames.frame import ArrayFrame
from kinesight_drivers.frames.video import VideoFile
from kinesight_drivers.recordings import topics
from kinesight_drivers.recordings.frames import SeekableRecording
from tests.media import packet
from tests.recording.test_recording import record, replay, stored


def packets_of(pictures, **more):
    return [
        Packet("a", index, 40_000 * index, rgb.shape[1], rgb.shape[0], ArrayFrame(rgb), **more)
        for index, rgb in enumerate(pictures)
    ]


def test_real_video_takes_a_fraction_of_jpegs_room_and_follows_the_quality(data, tmp_path):
    pictures = [f.rgb for *_, f in islice(VideoFile(data / "home/s1_ADL_10.mp4").frames(), 40)]
    sizes, errors = [], []
    for options in ({"record_frames": "jpeg"}, {}, {"record_quality": 50}):
        path = record(tmp_path / "a.mcap", packets_of(pictures), **options)
        sizes.append(path.stat().st_size)
        errors.append(np.subtract([p.frame.rgb for p in replay(path)], pictures, dtype=np.int16))
    assert sizes[0] > 4 * sizes[1] > 8 * sizes[2]
    assert abs(errors[1]).mean() < min(2, abs(errors[2]).mean()) and abs(errors[1].mean()) < 0.5


@pytest.mark.parametrize("closed", [True, False])
def test_a_seek_gives_the_same_pixels_as_playing_through(tmp_path, closed):
    path = record(tmp_path / "a.mcap", map(packet, range(45)))
    path.write_bytes(path.read_bytes()[: None if closed else -4])
    played = [each.frame.rgb for each in replay(path)]
    for first in range(45):
        assert np.array_equal([p.frame.rgb for p in replay(path, 40_000 * first)], played[first:])
    recording = SeekableRecording(path)
    for indices in ([44], [3, 4, 9, 13, 14, 40], [9], [9], [5, 30]):
        frames = [frame.rgb for *_, frame in recording.frames(indices)]
        assert np.array_equal(frames, [played[index] for index in indices])


def test_the_workers_of_a_data_loader_can_share_a_recording(tmp_path):
    frames = VideoFrames(record(tmp_path / "a.mcap", map(packet, range(45))))
    every = frames.take(range(45)).frames
    assert np.array_equal(pickle.loads(pickle.dumps(frames)).take([30]).frames[0], every[30])
    order = np.random.default_rng(0).permutation(45).tolist()
    with ThreadPoolExecutor(4) as pool:
        taken = pool.map(lambda index: frames.take([index]).frames[0], order)
    assert np.array_equal(list(taken), every[order])


def test_a_packet_that_cannot_be_stored_costs_no_other_frame(tmp_path):
    output, refused = RecordingOutput(tmp_path / "a.mcap"), packet(3)
    refused.extras["odd"] = object()
    for index in range(10):
        if index == 3:
            with pytest.raises(TypeError):
                output.write(refused)
        else:
            output.write(packet(index))
    output.close()
    assert [each.index for each in replay(tmp_path / "a.mcap")] == [0, 1, 2, *range(4, 10)]


def test_a_viewer_can_start_at_any_keyframe_and_gets_one_picture_from_each_message(tmp_path):
    path = record(tmp_path / "a.mcap", map(packet, range(45)))
    found = stored(path)
    starts = [n for n, (*_, details) in enumerate(found[topics.PACKET]) if not details["video"][0]]
    assert starts == [0, 1, 14, 27, 40]
    for start in starts:
        codec = av.CodecContext.create("h264", "r")
        for *_, video in found[topics.VIDEO][start:]:
            assert len(codec.decode(av.Packet(video.data))) == 1
        assert not codec.has_b_frames


def test_the_pictures_do_not_depend_on_how_slowly_they_come(tmp_path, monkeypatch):
    quick = replay(record(tmp_path / "a.mcap", map(packet, range(30))))
    monkeypatch.setattr(writer, "time", SimpleNamespace(monotonic=iter(range(1000)).__next__))
    slow = replay(record(tmp_path / "b.mcap", map(packet, range(30))))
    assert np.array_equal([p.frame.rgb for p in slow], [p.frame.rgb for p in quick])


def test_any_size_comes_back_and_may_change_at_any_frame(tmp_path):
    sizes = [(1, 1), (97, 63), (97, 63), (98, 64), (2, 301), (16_384, 3), (97, 63)]
    colours = np.uint8([[[200, 40, 40], [200, 40, 40]], [[120, 60, 90], [120, 60, 90]]])
    pictures = [cv2.resize(colours if size[1] > 3 else colours[:1], size) for size in sizes]
    replayed = replay(record(tmp_path / "a.mcap", packets_of(pictures)))
    for before, after in zip(pictures, replayed, strict=True):
        assert after.frame.rgb.shape == before.shape
        assert cv2.absdiff(after.frame.rgb, before).mean() < 4


def test_unrelated_pictures_are_stored_one_by_one(tmp_path):
    stills = packets_of([packet(n).frame.rgb for n in range(3)], still=True)
    found = stored(record(tmp_path / "a.mcap", stills))
    assert len(found[topics.IMAGE]) == 3 and topics.VIDEO not in found


def test_released_frames_still_replay(released):
    results = list(Pipeline(released / "486a812/frames.mcap", poses=False))
    assert len(results) == 12 and all(each.frame.rgb.std() > 10 for each in results)
