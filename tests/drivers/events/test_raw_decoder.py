"""The RAW decoders against word-by-word versions, on any bytes cut anywhere."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinesight_drivers.events import EVENT_DTYPE, RawDecoder, join, make_events
from tests.events.made import HEADERS, encode, random_events, same

pytestmark = pytest.mark.kernels


def unwrapped(previous, clock, period):
    time = (previous or 0) // period * period + clock
    return time + period * (previous is not None and previous - time >= period // 2)


def slow_evt2(pairs):
    events, triggers, high = [], [], None
    for word, mask in pairs:
        kind, low = word >> 28, word >> 22 & 63
        if kind == 8:
            high = unwrapped(high, (word & 0xFFFFFFF) * 64, 2**34)
        elif high is not None and kind < 2:
            x, y = word >> 11 & 2047, word & 2047
            events += [(x + bit, y, kind, high + low) for bit in range(32) if mask >> bit & 1]
        elif high is not None and kind == 10:
            triggers.append((word & 1, high + low, word >> 8 & 31))
    return events, triggers


def slow_evt3(words):
    events, triggers, high, low, y, base, polarity = [], [], None, 0, None, 0, 0
    for word in words:
        kind, value = divmod(word, 4096)
        if kind == 8:
            previous, high = high, unwrapped(high, value * 4096, 2**24)
            low = low if high == previous else 0
        elif high is None:
            continue
        elif kind == 6:
            low = value
        elif kind == 10:
            triggers.append((value & 1, high + low, value >> 8))
        elif kind == 0:
            y = value % 2048
        elif y is None:
            continue
        elif kind == 2:
            events.append((value % 2048, y, value // 2048, high + low))
        elif kind == 3:
            polarity, base = divmod(value, 2048)
        elif kind in (4, 5):
            length = 12 if kind == 4 else 8
            xs = [min(base + bit, 2047) for bit in range(length) if value >> bit & 1]
            events += [(x, y, polarity, high + low) for x in xs]
            base += length
    return events, triggers


def slow_decode(data, encoding):
    size = {"evt2": 4, "evt3": 2}.get(encoding, 8)
    words = np.frombuffer(data[: len(data) // size * size], f"<u{size}").tolist()
    if encoding == "evt3":
        return slow_evt3(words)
    if encoding == "evt2":
        return slow_evt2((word, 1) for word in words)
    pairs = [divmod(word, 2**32) for word in words]
    return slow_evt2(pairs if encoding == "evt21" else [pair[::-1] for pair in pairs])


def decode_in_chunks(data, encoding, chunk_bytes):
    decoder, events, triggers = RawDecoder(encoding), [], []
    for start in range(0, len(data), chunk_bytes):
        events += decoder.decode(data[start : start + chunk_bytes]).tolist()
        triggers += decoder.triggers.tolist()
    return events, triggers


@st.composite
def streams(draw):
    """Mostly meaningful kinds of word, with extreme contents, and a stray end."""
    kinds = st.sampled_from([0, 0, 1, 2, 2, 3, 4, 4, 4, 5, 6, 8, 8, 10, 14, 15])
    halves = st.tuples(kinds, st.sampled_from([0, 1, 2047, 4095]) | st.integers(0, 4095))
    words = [
        kind << 12 | value for kind, value in draw(st.lists(halves, min_size=20, max_size=120))
    ]
    return np.array(words, "<u2").tobytes() + draw(st.binary(max_size=40))


@pytest.mark.parametrize("encoding", HEADERS)
@settings(max_examples=60)
@given(data=streams(), chunk_bytes=st.sampled_from([1, 3, 7, 16, 50, 10_000]))
def test_any_bytes_in_any_chunks(encoding, data, chunk_bytes):
    assert decode_in_chunks(data, encoding, chunk_bytes) == slow_decode(data, encoding)


@pytest.mark.parametrize("encoding", HEADERS)
def test_random_bytes(encoding):
    data = np.random.default_rng(1).bytes(40_001)
    assert decode_in_chunks(data, encoding, 9999) == slow_decode(data, encoding)


@pytest.mark.parametrize("encoding", HEADERS)
def test_the_clock_wraps_three_times(encoding):
    period = 2**24 if encoding == "evt3" else 2**34
    edges = [lap * period + step for lap in (1, 2, 3) for step in (-1, 0, 1)]
    spread = random_events(200, span_us=3 * period)["t"]
    events = make_events(5, 6, 1, np.sort([100, *edges, *spread]))
    assert same(RawDecoder(encoding).decode(encode(events, encoding)), events)


def test_a_small_step_back_of_time_low_is_no_wrap():
    words = np.array([0x8001, 0x600A, 7, 0x2001, 0x8001, 0x6005, 0x2802], "<u2")
    assert RawDecoder("evt3").decode(words.tobytes()).tolist() == [(1, 7, 0, 4106), (2, 7, 1, 4101)]


def test_time_high_after_monitoring_words_counts():
    words = np.array([0x8001, 7, 0xE019, 0xF123, 0xF456, 0x8002, 0x6003, 0x2001], "<u2")
    decoder = RawDecoder("evt3")
    assert decoder.time_us is None
    assert decoder.decode(words.tobytes()).tolist() == [(1, 7, 0, 8195)]
    assert decoder.time_us == 8195


def test_the_layout_is_metavisions_and_survives_numpy():
    events = random_events(10)
    offsets = {
        "names": list("xypt"),
        "formats": ["<u2", "<u2", "<i2", "<i8"],
        "offsets": [0, 2, 4, 8],
    }
    assert np.dtype(offsets) == EVENT_DTYPE
    assert np.concatenate([events, events]).dtype == join([events, events]).dtype == EVENT_DTYPE


def test_an_unknown_encoding_is_refused():
    with pytest.raises(ValueError, match="evt4"):
        RawDecoder("evt4")
