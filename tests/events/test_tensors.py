"""Each tensor against its formula in plain NumPy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.events import (
    ExponentialSurface,
    binary_frame,
    diff,
    event_cube,
    histo,
    make_events,
    timesurface,
)
from tests.events.made import random_events

pytestmark = pytest.mark.kernels

WIDTH, HEIGHT = 7, 5
BUILDERS = [(histo, 2), (diff, 1), (timesurface, 2), (event_cube, 4), (binary_frame, 2)]


@st.composite
def cases(draw):
    """Unsorted events with some on the bins' edges, the window, the bins and the shift."""
    total, bins, shift = (
        draw(st.integers(1, 5000)),
        draw(st.integers(1, 7)),
        draw(st.integers(0, 2)),
    )
    events = random_events(draw(st.integers(0, 300)), total, WIDTH << shift, HEIGHT << shift)
    edges = [k * total // bins + step for k in range(bins + 1) for step in (-1, 0, 1)]
    events["t"][: len(edges)] = np.clip(edges, 0, total - 1)[: len(events)]
    if draw(st.booleans()):
        events = events[np.argsort(events["t"])]
    return events, total, bins, shift


def cells(events, total, bins, shift):
    return events["t"] * bins // total, events["p"], events["y"] >> shift, events["x"] >> shift


def counts(events, total, bins, shift):
    expected = np.zeros((bins, 2, HEIGHT, WIDTH), np.int64)
    np.add.at(expected, cells(events, total, bins, shift), 1)
    return expected


def built(builder, case, channels, dtype=np.float32, **options):
    events, total, bins, shift = case
    out = np.full((bins, channels, HEIGHT, WIDTH), 9, dtype)
    builder(events, out, total, shift, **options)
    return out


@given(cases())
def test_counts(case):
    expected = counts(*case)
    for dtype in (np.float32, np.int8):
        assert (built(histo, case, 2, dtype) == expected).all()
        assert (built(diff, case, 1, dtype)[:, 0] == expected[:, 1] - expected[:, 0]).all()
    assert (built(histo, case, 2, reset=False) == expected + 9).all()
    assert (built(binary_frame, case, 2, bool) == (expected > 0)).all()
    assert (built(binary_frame, case, 1)[:, 0] == expected.any(axis=1)).all()


@given(cases(), st.floats(0.2, 5))
def test_scaled_counts_clip_after_each_event(case, most):
    step = 1 / (most * 4 ** case[3])
    expected = np.zeros((case[2], 1, HEIGHT, WIDTH))
    for bin_, p, y, x in zip(*cells(*case), strict=True):
        expected[bin_, 0, y, x] = np.clip(expected[bin_, 0, y, x] + (step if p else -step), -1, 1)
    assert np.allclose(built(diff, case, 1, max_incr_per_pixel=most), expected, atol=1e-5)
    scaled = built(histo, case, 2, max_incr_per_pixel=most)
    assert np.allclose(scaled, np.minimum(counts(*case) * step, 1), atol=1e-5)


@given(cases())
def test_timesurface(case):
    events, total, bins, _ = case
    expected, where = np.zeros((bins, 2, HEIGHT, WIDTH)), cells(*case)
    np.maximum.at(expected, where, events["t"] - where[0] * total / bins)
    assert np.allclose(built(timesurface, case, 2), expected)
    assert np.allclose(built(timesurface, case, 2, normed=True), expected * bins / total)
    assert (built(timesurface, case, 2, np.int8) == np.minimum(expected + 1e-6, 127) // 1).all()
    kept = np.where(counts(*case), expected, 9)
    assert np.allclose(built(timesurface, case, 2, reset=False), kept)


@given(cases(), st.integers(1, 4))
def test_event_cube(case, micro_bins):
    events, total, bins, _ = case
    _, p, y, x = cells(*case)
    count = bins * micro_bins
    expected = np.zeros((count, 2, HEIGHT, WIDTH))
    for micro_bin in range(count):
        weights = np.maximum(0, 1 - np.abs(events["t"] * count / total - 0.5 - micro_bin))
        np.add.at(expected[micro_bin], (p, y, x), weights)
    shape = (bins, -1, HEIGHT, WIDTH)
    assert np.allclose(built(event_cube, case, 2 * micro_bins), expected.reshape(shape), atol=1e-4)
    signed = built(event_cube, case, micro_bins, split_polarity=False)
    assert np.allclose(signed, (expected[:, 1] - expected[:, 0]).reshape(shape), atol=1e-4)


@given(cases(), st.floats(10, 1e5), st.integers(0, 3000))
def test_exponential_surface_over_windows(case, tau_us, pause_us):
    events, total, bins, shift = case
    surface, latest = ExponentialSurface(tau_us), np.full((2, HEIGHT, WIDTH), -np.inf)
    for number, part in enumerate([events[::2], events[:0], events[1::2]]):
        start = number * (total + pause_us)
        out = built(surface, (part, total, bins, shift), 2)
        bin_of, *where = cells(part, total, bins, shift)
        for bin_ in range(bins):
            inside = bin_of == bin_
            np.maximum.at(latest, tuple(each[inside] for each in where), start + part["t"][inside])
            now = start + (bin_ + 1) * total / bins
            assert np.allclose(out[bin_], np.exp((latest - now) / tau_us), rtol=1e-4, atol=1e-25)
        surface.skip(pause_us)
    surface.forget()
    assert not built(surface, (events[:0], total, bins, shift), 2).any()


@pytest.mark.parametrize("is_sorted", [True, False])
def test_many_blocks_of_events_to_a_cell(is_sorted):
    events = random_events(5000, 3000, WIDTH - 1, HEIGHT)
    events = events if is_sorted else np.random.default_rng(0).permutation(events)
    case, surface = (events, 3000, 3, 0), ExponentialSurface(500)
    assert (built(histo, case, 2) == counts(*case)).all()
    latest = np.full((3, 2, HEIGHT, WIDTH), -np.inf)
    np.maximum.at(latest, cells(*case), events["t"])
    assert np.allclose(built(surface, case, 2), np.exp((latest.T - [1000, 2000, 3000]).T / 500))
    events["x"][4000] = WIDTH
    with pytest.raises(ValueError, match=f"x = {WIDTH}, y = {events['y'][4000]}"):
        built(surface, case, 2)


@pytest.mark.parametrize("count", [3, 1000])
def test_an_exponential_surface_stays_exact_over_many_windows(count):
    surface, latest = ExponentialSurface(300), np.full((2, HEIGHT, WIDTH), -np.inf)
    for number in range(60):
        events = random_events(count, 200, WIDTH, HEIGHT, seed=number)
        out = built(surface, (events, 200, 2 if number == 30 else 1, 0), 2)
        np.maximum.at(latest, cells(events, 200, 1, 0)[1:], events["t"])
        latest -= 200
        assert np.allclose(out[-1], np.exp(latest / 300), rtol=1e-5, atol=1e-25)


def test_integers_saturate_whatever_the_order():
    def burst(x, *runs):
        return make_events(x, 0, np.repeat([1, 0, 1][: len(runs)], runs), 0)

    events = np.concatenate(
        [burst(0, 300, 200), burst(1, 300), burst(2, 0, 600), burst(3, 0, 400, 395)]
    )
    case = events, 1, 1, 0
    assert built(diff, case, 1, np.int8)[0, 0, 0, :4].tolist() == [100, 127, -128, -5]
    assert built(histo, case, 2, np.uint8)[0, :, 0, 0].tolist() == [200, 255]


def test_half_precision_rounds_as_numpy_does_and_saturates():
    rng = np.random.default_rng(0)
    events = make_events(
        rng.integers(0, 400, 4000), rng.integers(0, 99, 4000), 1, rng.integers(0, 10**5, 4000)
    )
    for make, channels in [
        (lambda: timesurface, 2),
        (lambda: ExponentialSurface(4000), 2),
        (lambda: partial(diff, max_incr_per_pixel=7), 1),
    ]:
        single, half = (np.empty((1, channels, 99, 400), dtype) for dtype in ("f4", "f2"))
        make()(events, single, 10**5)
        make()(events, half, 10**5)
        assert (half == np.minimum(single, 65_504).astype("f2")).all()


@pytest.mark.parametrize(
    "dtype",
    [
        [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")],
        [("t", "u8"), ("x", "i8"), ("y", "i8"), ("p", "i1"), ("extra", "u1")],
        [("x", "f4"), ("y", ">u2"), ("p", "f8"), ("t", "f8")],
    ],
)
def test_other_event_layouts_and_strided_arrays(dtype):
    events = random_events(500, 1000, WIDTH, HEIGHT)
    other = np.zeros(len(events), dtype)
    for name in "xypt":
        other[name] = events[name]
    if other["p"].dtype != bool:
        other["p"] = 2 * other["p"] - 1
    out = np.zeros((WIDTH, HEIGHT, 2, 3), np.float32).T
    histo(other[::2], out, 1000)
    assert (out == counts(events[::2], 1000, 3, 0)).all()


@pytest.mark.parametrize(("builder", "channels"), [*BUILDERS, (ExponentialSurface(50), 2)])
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("x", WIDTH, "x = 7.*outside the array"),
        ("y", 65_535, "y = 65535.*outside the array"),
        ("p", 2, "polarity 2"),
        ("t", 1000, "outside the window"),
        ("t", -1, "outside the window"),
        ("t", 2**63 - 1, "absolute timestamps"),
    ],
)
def test_a_bad_event_is_named_and_writes_nowhere(builder, channels, field, value, message):
    events = random_events(50, 1000, WIDTH, HEIGHT)
    events[field][20] = value
    guarded = np.zeros((6, channels, HEIGHT, WIDTH), np.float32)
    with pytest.raises(ValueError, match=message):
        builder(events, guarded[2:4], 1000)
    assert not guarded[[0, 1, 4, 5]].any()


def test_a_negative_coordinate_is_outside():
    events = np.array([(-1, 0, 5, True)], [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")])
    with pytest.raises(ValueError, match="x = -1"):
        histo(events, np.zeros((1, 2, 4, 4), np.float32), 10, 15)


@pytest.mark.parametrize(
    ("builder", "shape", "dtype", "total", "message"),
    [
        (histo, (2, 5, 7), "f4", 10, r"\[n, c, h, w\]"),
        (histo, (1, 1, 5, 7), "f4", 10, "2 channel"),
        (histo, (1, 2, 5, 7), "f4", 0, "window"),
        (histo, (1, 2, 5, 7), "f4", 0.05, "microseconds"),
        (diff, (1, 1, 5, 7), "u1", 10, "signed"),
        (event_cube, (1, 3, 5, 7), "f4", 10, "even number"),
        (event_cube, (1, 2, 5, 7), "i4", 10, "float"),
        (partial(histo, max_incr_per_pixel=5), (1, 2, 5, 7), "u1", 10, "float"),
        (partial(timesurface, normed=True), (1, 2, 5, 7), "i4", 10, "float"),
    ],
)
def test_bad_arguments(builder, shape, dtype, total, message):
    with pytest.raises(ValueError, match=message):
        builder(make_events(0, 0, 0, 0), np.zeros(shape, dtype), total)


def test_a_plain_array_is_not_events():
    with pytest.raises(ValueError, match="fields x, y, p, t"):
        histo(np.zeros((3, 4)), np.zeros((1, 2, 5, 7)), 10)
