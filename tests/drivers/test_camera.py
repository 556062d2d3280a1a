import numpy as np
import pytest

from kinesight_drivers.camera import RemoteClock


@pytest.mark.parametrize("drift", [-2e-4, 0, 2e-4])
def test_a_remote_clock_sheds_jitter_and_follows_drift(drift):
    true_ns = np.arange(0, 600e9, 33e6).astype(np.int64)
    arrivals = true_ns + np.random.default_rng(0).exponential(10e6, len(true_ns)).astype(np.int64)
    arrivals = np.maximum.accumulate(arrivals)
    stamps = (true_ns * (1 + drift)).astype(np.int64) + 10**13
    clock = RemoteClock()
    mapped = stamps + [
        clock.offset_ns(int(s), int(a)) for s, a in zip(stamps, arrivals, strict=True)
    ]
    assert (mapped <= arrivals).all()
    assert np.abs(mapped - true_ns)[100:].max() < 5e6


@pytest.mark.parametrize("jump_ns", [-(10**12), 10**12])
def test_a_remote_clock_that_jumps_is_followed_at_once(jump_ns):
    clock = RemoteClock()
    clock.offset_ns(0, 1000)
    assert jump_ns + clock.offset_ns(jump_ns, 2000) == 2000
