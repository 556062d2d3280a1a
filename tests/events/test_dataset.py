"""The voxel grid, the data set, and readers that go to other processes."""

import multiprocessing
import pickle

import numpy as np
import pytest

from kinesight.clips import EventWindows
from kinesight.events import (
    EventDataset,
    EventReader,
    make_events,
    read_events,
    read_triggers,
    voxel_grid,
    write_events,
)
from kinesight_drivers.events import join
from tests.events.made import random_events, same, write_raw

EVENTS = random_events(3000, span_us=95_000)


def slow_voxel_grid(events, bins, shift):
    grid = np.zeros((bins + 2, 1, 48 >> shift, 64 >> shift))
    first, last = events["t"][[0, -1]]
    for x, y, p, t in events.tolist():
        index, share = divmod(bins * (t - first) / (last - first), 1)
        grid[int(index) : int(index) + 2, 0, y >> shift, x >> shift] += (2 * p - 1) * np.array(
            [1 - share, share]
        )
    return grid[:bins]


@pytest.mark.kernels
@pytest.mark.parametrize(("bins", "shift"), [(1, 0), (5, 0), (7, 2)])
def test_voxel_grid(bins, shift):
    grid = np.ones((bins, 1, 48 >> shift, 64 >> shift))
    voxel_grid(EVENTS[100:], grid, 100_000, shift)
    assert np.allclose(grid, slow_voxel_grid(EVENTS[100:], bins, shift), atol=1e-12)
    voxel_grid(make_events([4, 4], 0, 0, 7), grid, 10, shift)
    assert grid[0].sum() == grid.sum() == -2
    voxel_grid(make_events(1, 1, 1, [5, 0, 9, 6]), grid, 10, shift)  # out of order
    assert grid[0].sum() == grid.sum() == 2
    voxel_grid(EVENTS[:0], grid, 10)
    assert not grid.any()
    with pytest.raises(ValueError, match="outside the array"):
        voxel_grid(make_events(64, 0, 0, [1, 2]), grid, 10)


@pytest.mark.parametrize("seek_us", [None, 7_500_000])
def test_a_pickled_reader_goes_on_from_the_same_event(data, seek_us):
    path = data / "events" / "ros_vga_triggers_evt3.raw"
    events, triggers = read_events(path), read_triggers(path)
    reader = EventReader(path, delta_t=50_000, keep_triggers=True)
    if seek_us:
        reader.seek_time(seek_us)
    taken = [reader.load_n_events(70_001)]
    early = reader.take_triggers()
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(reader))))
    assert copy.current_time == reader.current_time
    assert same(join([*taken, *copy]), events[events["t"] >= (seek_us or 0)])
    expected = triggers[triggers["t"] >= (seek_us or 0)]
    assert early.tolist() + copy.take_triggers().tolist() == expected.tolist()
    assert pickle.loads(pickle.dumps(copy)).is_done()


def test_clip_sources_can_be_pickled(tmp_path):
    windows = EventWindows(write_raw(tmp_path / "a.raw", EVENTS))
    assert same(
        pickle.loads(pickle.dumps(windows)).take([3, 1]).events, windows.take([3, 1]).events
    )


@pytest.fixture
def folder(tmp_path):
    for name, events in {"10/a.dat": EVENTS, "2/day/b.npy": EVENTS[:700]}.items():
        write_events(tmp_path / name, events, (64, 48))
    (tmp_path / "2" / "notes.txt").write_text("taken on Monday")
    return tmp_path


def only_on(events):
    return events[events["p"] == 1]


def test_a_data_set_of_whole_recordings(folder):
    dataset = EventDataset(folder, tensor_bins=3, downsampling=1, transform=only_on)
    assert dataset.classes == ["2", "10"]
    assert [(tensor.shape, tensor.sum(), label) for tensor, label in dataset] == [
        ((3, 2, 24, 32), EVENTS["p"][:700].sum(), 0),
        ((3, 2, 24, 32), EVENTS["p"].sum(), 1),
    ]
    assert EventDataset([folder / "10" / "a.dat"], labels=[7])[-1][1] == 7
    (folder / "empty").mkdir()
    with pytest.raises(ValueError, match="no event recordings"):
        EventDataset(folder / "empty")


def test_spawned_workers_get_the_same_windows(folder):
    dataset = EventDataset(folder, window_ms=10)
    here = list(dataset)
    counts = [np.bincount(events["t"] // 10_000) for events in (EVENTS[:700], EVENTS)]
    assert [tensor.sum() for tensor, _ in here] == np.concatenate(counts).tolist()
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        there = pool.map(dataset.__getitem__, range(len(dataset))[::-1])[::-1]
    assert all(
        np.array_equal(a[0], b[0]) and a[1] == b[1] for a, b in zip(here, there, strict=True)
    )


@pytest.mark.parametrize("options", [{}, {"window_ms": 10}])
def test_events_later_than_the_last_one_are_kept(tmp_path, options):
    events = make_events([1, 2, 3, 4], 0, 1, [0, 19_000, 21_000, 19_500])
    write_events(tmp_path / "a.dat", events, (8, 8))
    assert sum(tensor.sum() for tensor, _ in EventDataset(tmp_path / "a.dat", **options)) == 4
