import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.events import EventDatReader, EventReader, make_events, read_events, write_events
from kinesight_drivers.events import RawDecoder, join
from kinesight_drivers.events.dat import DatFile
from tests.events.made import random_events, same, write_raw

pytestmark = pytest.mark.kernels

EVENTS = random_events(300_000, span_us=1_000_000, start_us=5_000_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    write_raw(folder / "a.raw", EVENTS, "evt21")
    for name in ("a.dat", "a.npy", "a.h5"):
        write_events(folder / name, EVENTS, (64, 48))
    return folder


steps = st.one_of(
    st.tuples(st.just("seek_time"), st.integers(4_990_000, 6_010_000)),
    st.tuples(st.just("load_delta_t"), st.integers(1, 50) | st.integers(1, 600_000)),
    st.tuples(st.just("load_n_events"), st.sampled_from([1, 500, 32_768, 40_000, 200_000])),
)


@pytest.mark.parametrize("name", ["a.raw", "a.dat", "a.npy", "a.h5"])
@given(steps=st.lists(steps, min_size=1, max_size=5))
def test_any_walk_matches_slices_of_the_whole(folder, name, steps):
    times = np.ascontiguousarray(EVENTS["t"])
    index, now, loads = 0, times[0], []
    with EventReader(folder / name) as reader:
        for method, amount in steps:
            events = getattr(reader, method)(amount)
            if method == "load_n_events":
                stop = min(index + amount, len(times))
                now = times[stop - 1] if stop > index else now
            else:
                now = amount if method == "seek_time" else now + amount
                stop = np.searchsorted(times, now)
            if events is not None:
                events["t"] -= 7  # a caller may change what it was given
                loads.append((events, EVENTS[index:stop]))
            index = stop
            assert (reader.current_time, reader.is_done()) == (now, index == len(times))
    for events, expected in loads:
        events["t"] += 7
        assert same(events, expected)


@pytest.mark.parametrize("suffix", [".dat", ".npy", ".h5"])
def test_a_seek_misses_nothing_where_time_steps_back_a_little(tmp_path, suffix):
    events = make_events(1, 1, 1, [10_000, 14_000, 14_001, 11_000, 11_001, 14_002, 14_003])
    write_events(path := tmp_path / f"a{suffix}", events)
    with EventReader(path) as reader:
        reader.seek_time(12_000)
        assert same(reader.load_n_events(9), events[1:])


def test_the_tutorials_calls_take_floats(folder):
    record = EventDatReader(str(folder / "a.dat"))
    assert record.get_size() == (48, 64)
    record.seek_time(5.5 * 1e6)
    assert same(record.load_delta_t(5e4), EVENTS[(EVENTS["t"] >= 5.5e6) & (EVENTS["t"] < 5.55e6)])


def test_a_clock_that_starts_near_zero_counts_from_zero(tmp_path):
    write_events(tmp_path / "a.npy", make_events(3, 7, 1, [654, 999, 1000, 3500]))
    reader = EventReader(tmp_path / "a.npy", delta_t=1000)
    assert [len(window) for window in reader] == [2, 1, 0, 1]
    assert reader.get_size() == (8, 4)


def test_unsorted_events_are_neither_lost_nor_repeated(tmp_path):
    shuffled = np.random.default_rng(0).permutation(EVENTS[:5000])
    write_events(tmp_path / "a.npy", shuffled)
    assert same(join(list(EventReader(tmp_path / "a.npy", delta_t=100))), shuffled)


def test_a_later_raw_seek_does_not_rescan(folder, monkeypatch):
    reader = EventReader(folder / "a.raw")
    reader.seek_time(5_999_000)
    lengths, decode = [], RawDecoder.decode
    monkeypatch.setattr(
        RawDecoder,
        "decode",
        lambda self, chunk, room: lengths.append(len(chunk)) or decode(self, chunk, room),
    )
    reader.seek_time(5_990_000)
    assert 0 < sum(lengths) < (folder / "a.raw").stat().st_size / 3


def test_a_dat_seek_is_a_bisection(folder, monkeypatch):
    probes, stored_time = [], DatFile._stored_time
    monkeypatch.setattr(
        DatFile, "_stored_time", lambda self, i: probes.append(i) or stored_time(self, i)
    )
    EventReader(folder / "a.dat").seek_time(5_900_000)
    assert 0 < len(probes) < 100


def test_streaming_takes_constant_memory(tmp_path):
    write_events(tmp_path / "big.dat", make_events(1, 2, 1, np.arange(2_000_000)))
    read_events(tmp_path / "big.dat")
    tracemalloc.start()
    count = sum(map(len, EventReader(tmp_path / "big.dat", delta_t=10_000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 2_000_000
    assert peak < 6e6


def test_limits(folder, tmp_path):
    reader = EventReader(folder / "a.dat")
    for call in (reader.load_delta_t, reader.load_n_events):
        for amount in (0, -1, float("nan"), float("inf")):
            with pytest.raises(ValueError, match=r"at least 1|out of range"):
                call(amount)
    with pytest.raises(ValueError, match="more than 1,000 events"):
        reader.load_delta_t(10**6, max_events=1000)
    write_events(tmp_path / "huge.npy", make_events(65_535, 65_535, 1, 0))
    with pytest.raises(ValueError, match=r"huge\.npy: a 65536x65536 sensor"):
        EventReader(tmp_path / "huge.npy").get_size()


@pytest.mark.parametrize("name", ["a.dat", "a.h5", "a.csv", "a.raw"])
def test_last_us_is_the_latest_time_even_if_it_is_out_of_order(tmp_path, name):
    events = make_events([1, 2, 3, 4], 0, 1, [0, 19_000, 21_000, 19_500])
    (write_raw if name == "a.raw" else write_events)(tmp_path / name, events)
    assert EventReader(tmp_path / name).last_us == 21_000
