"""One sampler over frames, event windows and tracks, and the file that stores the result."""

import numpy as np
import pytest

from kinesight.clips import (
    EventWindows,
    PoseHistory,
    VideoFrames,
    contact_sheet,
    read_clip,
    sequence,
    write_clip,
)
from kinesight.events import make_events, read_events, write_events
from kinesight.samplers import ClipSampler, FullVideoSampler, TemporalSegmentSampler
from kinesight_drivers.frames.writer import VideoWriter
from tests.clips.recordings import make_recording
from tests.media import number_of, numbered, packet, person, write_video

COUNT = 30


def history_of(count, capacity=None):
    history = PoseHistory(capacity)
    for index in range(count):
        history(packet(index, [person(7, x=float(index)), person(None)]))
    return history


@pytest.fixture(scope="module")
def sequences(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequences")
    video = write_video(folder / "a.mp4", [numbered(n) for n in range(COUNT)], options={"g": "8"})
    return {
        "video": VideoFrames(video),
        "events": EventWindows(make_recording(folder / "a.npy", COUNT), window_ms=10),
        "poses": history_of(COUNT)[7],
    }


def numbers_in(clip):
    """Each item of the three sequences shows its own number."""
    if clip.kind == "video":
        return [number_of(frame) for frame in clip.frames]
    if clip.kind == "events":
        return [int(np.unique(window["x"]).item()) for window in clip.windows()]
    return clip.keypoints[:, 0, 0].tolist()


kinds = pytest.mark.parametrize("kind", ["video", "events", "poses"])


@kinds
def test_the_same_sampler_picks_the_same_items(sequences, kind):
    assert len(sequences[kind]) == COUNT
    clip = sequences[kind].sample(TemporalSegmentSampler(3, 2, test=True))
    assert clip.indices.tolist() == numbers_in(clip) == [4, 5, 14, 15, 24, 25]
    assert (clip.t_us == clip.indices * (10_000 if kind == "events" else 40_000)).all()


@kinds
def test_any_order_and_repeats(sequences, kind):
    picks = [[29, 3, 3, 0], [2, 1], list(range(COUNT))]
    assert numbers_in(sequences[kind].take(picks[0])) == picks[0]
    assert [numbers_in(clip) for clip in sequences[kind].take_each(picks)] == picks


@kinds
@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([COUNT], "outside 0 to 29"),
        ([-1], "outside"),
        ([], "at least one"),
        (slice(10**12), "more"),
    ],
)
def test_bad_indices(sequences, kind, indices, message):
    with pytest.raises(ValueError, match=message):
        sequences[kind].take(indices)


@pytest.mark.parametrize("kind", ["video", "events"])
def test_a_clip_too_large_is_refused(sequences, kind, monkeypatch):
    monkeypatch.setattr(sequence, "MAX_CLIP_BYTES", 1000)
    with pytest.raises(ValueError, match="the limit is"):
        sequences[kind].sample(FullVideoSampler())


@kinds
def test_a_clip_survives_its_file(sequences, kind, tmp_path):
    clip = sequences[kind].take([5, 6, 20])
    write_clip(tmp_path / "clip.npz", clip)
    loaded = read_clip(tmp_path / "clip.npz")
    assert type(loaded) is type(clip)
    for name, value in vars(clip).items():
        assert type(getattr(loaded, name)) is type(value)
        np.testing.assert_array_equal(getattr(loaded, name), value, strict=True)
    assert contact_sheet(loaded).tobytes() == contact_sheet(clip).tobytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kinesight_clip": 2}, "format 2.*upgrade"),
        ({"kinesight_clip": None}, "not a clip"),
        ({"keypoints": None}, "not a whole clip"),
        ({"keypoints": np.zeros((2, 17, 3))}, "keypoints has the shape"),
    ],
)
def test_other_files_are_refused(sequences, tmp_path, change, message):
    path = tmp_path / "clip.npz"
    write_clip(path, sequences["poses"].take([0]))
    with np.load(path) as stored:
        arrays = {**stored, **change}
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    with pytest.raises(ValueError, match=rf"clip\.npz.*{message}"):
        read_clip(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(ValueError, match="not a whole clip"):
        read_clip(path)


@pytest.mark.parametrize(
    ("size", "shape"),
    [(None, (96, 64)), (32, (48, 32)), ((50, 20), (20, 50)), ([50, 20], (20, 50))],
)
def test_frames_are_upright_and_scaled(tmp_path, size, shape):
    path = write_video(tmp_path / "a.mp4", [numbered(1)] * 3, rotation=90)
    assert VideoFrames(path, size=size).take([2]).frames.shape == (1, *shape, 3)


def test_a_sheet_shows_each_frame_in_reading_order(sequences):
    sheet = contact_sheet(sequences["video"].take([9, 5, 21, 30 - 1]))
    tiles = [tile for row in np.array_split(sheet, 2) for tile in np.array_split(row, 2, axis=1)]
    assert [number_of(tile) for tile in tiles] == [9, 5, 21, 29]


def test_event_windows_count_from_the_recording_s_start_and_may_be_empty(tmp_path):
    epoch_us = 1_700_000_000_000_000
    events = make_events([1, 2, 3], 0, 1, epoch_us + np.array([0, 999, 5000]))
    write_events(tmp_path / "a.npy", events)
    windows = EventWindows(tmp_path / "a.npy", window_ms=1)
    clip = windows.take([5, 2, 0])
    assert len(windows) == 6
    assert [len(window) for window in clip.windows()] == [1, 0, 2]
    assert clip.events[["x", "t"]].tolist() == [(3, 0), (1, 2000), (2, 2999)]


@pytest.mark.parametrize("name", ["gen41_evt3.raw", "sparklers_evt2.raw"])
def test_windows_of_real_recordings_hold_every_event_once(data, name):
    windows = EventWindows(data / "events" / name, window_ms=1)
    whole = windows.sample(FullVideoSampler())
    assert len(whole.events) == len(read_events(data / "events" / name))
    assert (np.diff(whole.events["t"]) >= 0).all()
    sizes = [len(window) for window in whole.windows()]
    sparse = windows.sample(TemporalSegmentSampler(4, 1, test=True))
    assert [len(window) for window in sparse.windows()] == [sizes[i] for i in sparse.indices]


def test_the_ring_buffer_gives_the_end_of_the_whole_track():
    sampler = ClipSampler(4, 2, test=True)
    live, whole = history_of(COUNT, sampler.span), history_of(COUNT)
    assert list(live) == [7]
    assert len(live[7]) == sampler.span
    assert numbers_in(live[7].sample(sampler)) == numbers_in(whole[7].take([23, 25, 27, 29]))
    assert live[7].sample(sampler).indices.tolist() == [23, 25, 27, 29]


@pytest.mark.parametrize(("capacity", "kept"), [(4, 51), (None, 200)])
def test_only_the_ring_buffer_forgets_people_who_left(capacity, kept):
    history = PoseHistory(capacity, forget_after_us=2_000_000)
    for index in range(200):
        history(packet(index, [person(index)]))
    assert len(history) == kept


def test_a_new_source_starts_afresh_and_poses_are_copied():
    history, first = history_of(5), packet(0, [person(7, x=99.0)])
    first.first = True
    history(first)
    first.people[0].keypoints[:] = 0
    assert numbers_in(history[7].sample(FullVideoSampler())) == [99]


def test_scaling_keeps_the_true_proportions_of_wide_pixels(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4")
    for index in range(3):
        writer.write(numbered(index, 48, 64), 40_000 * index, pixel_aspect=2)
    writer.close()
    assert VideoFrames(tmp_path / "a.mp4", size=32).take([1]).frames.shape == (1, 32, 48, 3)
    assert VideoFrames(tmp_path / "a.mp4").take([1]).frames.shape == (1, 64, 48, 3)
