"""Events through the pipeline: alone, beside frames, and simulated."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.packet import Packet
from kinesight.core.parts import Source
from kinesight.events import make_events, read_events, write_events
from kinesight.events.processing import shows_motion
from kinesight.events.windows import shifted
from kinesight.settings import Settings
from kinesight.sources.events import EventSource, WithEvents
from kinesight.stages.events import EventStage
from kinesight_drivers.events import join
from kinesight_drivers.frames.frame import ArrayFrame
from tests.events.made import random_events, same, write_raw
from tests.media import Staged

EVENTS = random_events(5000, span_us=200_000, start_us=900_000_000)
FIRST_US = int(EVENTS["t"][0])


class MovingSquare(Source):
    """Five frames, 20 ms apart; the square moves in the first three."""

    name = "square"
    rate_hz = 50

    def packets(self, start_us=0):
        for index in range(-(-start_us // 20_000), 5):
            pixels = np.full((96, 128), 50, np.uint8)
            left = 10 + 3 * min(index, 2)
            pixels[32:64, left : left + 32] = 200
            yield Packet(self.name, index, 20_000 * index, 128, 96, ArrayFrame(pixels))


@pytest.fixture
def recording(tmp_path):
    return write_raw(tmp_path / "in.raw", EVENTS)


def all_events(packets):
    for packet in packets:
        times = packet.events["t"]
        assert ((packet.events_start_us <= times) & (times < packet.t_us)).all()
    assert all(a.t_us < b.t_us and a.index < b.index for a, b in pairwise(packets))
    return join([packet.events for packet in packets])


def test_events_alone(recording):
    pipeline = Pipeline(recording, tensor="histo", tensor_bins=2, downsampling=1)
    packets = list(pipeline)
    assert same(all_events(packets), EVENTS)
    assert len(packets) == pipeline.count == 20
    for packet in packets:
        assert packet.tensor.shape == (2, 2, 24, 32)
        assert packet.tensor.sum() == packet.extras["events"]["count"] == len(packet.events)
        assert packet.extras["events"]["simulated"] is False
        assert packet.event_picture().shape == (24, 32, 3)


def test_a_seek_gives_the_same_packets(recording):
    source = EventSource(recording, Settings())
    later = [packet for packet in source.packets() if packet.t_us - source.origin_us >= 95_000]
    sought = list(source.packets(95_000))
    assert [(p.index, p.t_us) for p in sought] == [(p.index, p.t_us) for p in later]
    assert same(all_events(sought), all_events(later))


@pytest.mark.parametrize("offset_ms", [0, 30, -30, 500, -500])
def test_beside_frames_no_event_is_lost_or_repeated(recording, offset_ms):
    source = WithEvents(MovingSquare(), recording, Settings(event_offset_ms=offset_ms))
    packets = list(Pipeline(source, poses=False, tensor="diff"))
    assert same(all_events(packets), shifted(EVENTS, 1000 * offset_ms - FIRST_US))
    assert [packet.frame is not None for packet in packets[:5]] == [True] * 5
    assert {(p.width, p.height, p.events_size) for p in packets} == {(128, 96, (64, 48))}


@pytest.mark.parametrize("offset_ms", [0, 50, -30])
@pytest.mark.parametrize("start_us", [1, 40_000, 50_000, 80_000, 90_000, 165_000])
def test_a_seek_beside_frames_gives_the_same_packets(recording, offset_ms, start_us):
    source = WithEvents(MovingSquare(), recording, Settings(event_offset_ms=offset_ms))
    later = [packet for packet in source.packets() if packet.t_us >= start_us]
    sought = list(source.packets(start_us))
    assert [(p.index, p.t_us) for p in sought] == [(p.index, p.t_us) for p in later]
    assert same(all_events(sought), all_events(later))


def test_an_aedat4_file_split_at_a_time_loses_nothing(data):
    path = data / "events" / "davis346_aestream.aedat4"
    parts = [*Pipeline(path, poses=False, end=0.05), *Pipeline(path, poses=False, start=0.05)]
    assert same(all_events(parts), read_events(path))


def test_aedat4_frames_come_with_their_events(data):
    path = data / "events" / "davis346_aestream.aedat4"
    packets = list(Pipeline(path, poses=False))
    assert [int(p.frame.gray.sum()) for p in packets if p.frame] == [4587151, 4603536, 4618543]
    assert same(all_events(packets), read_events(path))


def test_a_long_gap_is_skipped(tmp_path):
    events = make_events(1, 1, 1, [0, 3_600_000_000])
    write_events(tmp_path / "gap.npy", events)
    packets = list(Pipeline(tmp_path / "gap.npy", window_ms=100))
    assert same(all_events(packets), events)
    assert (len(packets), packets[-1].index) == (22, 36_000)


def test_a_cut_file_fails_after_its_last_event(recording):
    recording.write_bytes(recording.read_bytes()[:-1])
    packets = []
    with pytest.raises(ValueError, match="cut short"):
        packets.extend(Pipeline(recording))
    assert same(all_events(packets), EVENTS[:-1])


def test_filters_say_what_they_dropped(recording):
    summaries = [packet.extras["events"] for packet in Pipeline(recording, denoise_ms=1)]
    kept, dropped = (sum(each[key] for each in summaries) for key in ("count", "filtered"))
    assert kept + dropped == len(EVENTS)
    assert 0 < kept < dropped


def test_simulated_events_are_marked_and_tell_activity():
    packets = list(Pipeline(MovingSquare(), poses=False, simulate_events=True))
    assert all(packet.extras["events"]["simulated"] for packet in packets)
    assert [len(packet.events) for packet in packets] == [0, 1152, 1152, 0, 0]
    assert [packet.active for packet in packets] == [None, True, True, False, False]
    events = all_events(packets)
    assert events["x"][events["p"] == 1].min() > events["x"][events["p"] == 0].max()


def test_frames_that_the_events_do_not_cover_are_left_to_the_frame_gate(tmp_path):
    write_events(tmp_path / "short.npy", make_events(1, 1, 1, [0, 5]))
    source = WithEvents(MovingSquare(), tmp_path / "short.npy", Settings(event_offset_ms=30))
    assert [p.active for p in Pipeline(source, poses=False)] == [None, None, False, None, None]


@pytest.mark.parametrize("noise", [0, 300, 10_000])
def test_an_edge_stands_out_from_noise_and_hot_pixels(noise):
    quiet = join([random_events(noise, 1000, 320, 320), make_events(7, 7, 1, np.arange(1000))])
    edge = make_events(*np.mgrid[100:103, 100:140].reshape(2, -1), 1, 5)
    assert not shows_motion(quiet, 1000, 320, 320)
    assert shows_motion(join([quiet, edge]), 1000, 320, 320)


def test_features_follow_a_shape_in_the_time_surface(tmp_path):
    corner = np.argwhere(np.pad(np.zeros((18, 18)), 3, constant_values=1))
    steps = [
        make_events(20 + k + corner[:, 1], 40 + corner[:, 0], 1, 10_000 * k) for k in range(20)
    ]
    write_events(tmp_path / "box.npy", join(steps), (128, 96))
    *_, earlier, _, _, last = Pipeline(tmp_path / "box.npy", features=True, tau_ms=10)
    _, old, new = np.intersect1d(earlier.features.ids, last.features.ids, return_indices=True)
    motion = last.features.points[new] - earlier.features.points[old]
    assert np.median(motion, axis=0) == pytest.approx([3, 0], abs=0.3)


def test_features_are_drawn_over_the_surface_that_they_follow(tmp_path):
    write_events(tmp_path / "two.npy", make_events([3, 9], 5, 1, [0, 15_000]), (16, 12))
    *_, last = Pipeline(tmp_path / "two.npy", features=True)
    assert np.argwhere(last.event_picture().max(axis=2) > 50).tolist() == [[5, 3], [5, 9]]


def test_noise_alone_gives_no_features(tmp_path):
    noise = join([random_events(400, 100_000, 320, 240), make_events(7, 7, 1, [99_999] * 50)])
    write_events(tmp_path / "noise.npy", noise, (320, 240))
    counts = [len(p.features.ids) for p in Pipeline(tmp_path / "noise.npy", features=True)]
    assert counts == [0] * 10


def test_an_unknown_tensor_is_refused_before_any_packet():
    with pytest.raises(ValueError, match="unknown tensor 'hist'"):
        EventStage(Settings(tensor="hist"))


def test_packets_without_events_are_left_alone_and_import_nothing_heavy():
    packet = next(MovingSquare().packets())
    Staged(EventStage(Settings(tensor="histo")))(packet)
    assert (packet.tensor, packet.active, packet.extras) == (None, None, {})
    code = "import sys, kinesight.assembly.pipeline; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "av", "h5py", "kinesight.events.processing"} & set(loaded)
