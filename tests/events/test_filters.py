"""The noise filters and the simulator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.events import BackgroundFilter, EventSimulator, HotPixelFilter, make_events
from kinesight_drivers.events import join
from tests.events.made import random_events, same

pytestmark = pytest.mark.kernels


@given(st.integers(0, 3000), st.integers(0, 400))
def test_background_filter_keeps_what_a_neighbour_preceded(support_us, cut):
    events = random_events(400, 20_000, 9, 6)
    x, y, t = (events[name].astype(int) for name in "xyt")
    is_neighbour = np.maximum(abs(x[:, None] - x), abs(y[:, None] - y)) == 1
    supported = np.tril(is_neighbour & (t[:, None] - t <= support_us)).any(axis=1)
    keep = BackgroundFilter(9, 6, support_us)
    assert same(join([keep(events[:cut]), keep(events[cut:])]), events[supported])


def test_a_hot_pixel_is_muted_until_it_calms_down():
    hot = make_events(1, 1, 1, np.arange(0, 2_000_000, 1000))
    steady = make_events(2, 1, 1, np.arange(0, 2_000_000, 5000))
    burst = make_events(3, 1, 0, np.arange(1_000_000, 1_000_040))
    calm_again = make_events(1, 1, 1, 3_000_000)
    events = np.sort(join([hot, steady, burst, calm_again]), order="t")
    keep = HotPixelFilter(4, 2, max_rate_hz=200, burst=50)
    kept = join([keep(part) for part in np.array_split(events, 7)])
    assert same(kept[kept["x"] > 1], events[events["x"] > 1])
    # Each hot event runs 4 ms ahead, and 50 periods are 250 ms.
    assert kept["t"][kept["x"] == 1].tolist() == [*range(0, 63_000, 1000), 3_000_000]


@pytest.mark.parametrize("kind", [BackgroundFilter, HotPixelFilter])
def test_filters_check_bounds(kind):
    with pytest.raises(ValueError, match="outside the 4x4 sensor"):
        kind(4, 4)(make_events(4, 0, 1, 0))
    with pytest.raises(ValueError, match="a side"):
        kind(60_000, 60_000)


def test_simulated_events_are_threshold_crossings():
    simulate = EventSimulator(0.2)
    assert not len(simulate(np.array([[50, 200, 90, 1]], np.uint8), 1000))
    events = simulate(np.array([[200, 100, 95, 3]], np.uint8), 11_000)
    assert (np.diff(events["t"]) >= 0).all()
    for x, p, change in [(0, 1, np.log(4)), (1, 0, np.log(2))]:
        crossings = np.arange(0.2, change, 0.2)
        assert (events["p"][events["x"] == x] == p).all()
        assert np.allclose(
            events["t"][events["x"] == x], 1000 + 10_000 * crossings / change, atol=2
        )
    assert set(events["x"]) == {0, 1}


def test_slow_change_adds_up_and_a_still_scene_is_silent():
    simulate = EventSimulator(0.2)
    levels = [*range(50, 201), *[200] * 5]
    counts = [len(simulate(np.full((2, 3), v, np.uint8), 1000 * i)) for i, v in enumerate(levels)]
    assert sum(counts) == 6 * int(np.log(4) / 0.2)
    assert not any(counts[-5:])
