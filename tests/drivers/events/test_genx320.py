import time
from contextlib import closing

import numpy as np
import pytest

from kinesight_drivers.camera import Timeouts
from kinesight_drivers.events import genx320
from tests.fakes.genx320 import buffer_of
from tests.fakes.scene import repeating
from tests.fakes.video4linux import Node

pytest_plugins = ["tests.fakes.fixtures"]


@pytest.mark.parametrize("count", [3, 9000])
@pytest.mark.parametrize("encoding", ["EVT2", "EVT21", "EVT21ME", "EVT3"])
def test_events_up_to_the_marker_arrive_on_our_clock(kernel, encoding, count):
    node = kernel.plug_genx320(encoding)
    x, y, p = (np.random.default_rng(n).integers(0, n, count).tolist() for n in (320, 319, 2))
    t = list(range(5000, 5000 + count))
    off_sensor = (400, 10, 1, t[-1])
    script = [buffer_of(encoding, [*zip(x, y, p, t, strict=True), off_sensor], t[-1] + 64)]
    before_us = time.monotonic_ns() // 1000
    with (
        repeating(lambda: script and node.capture(script[0]) and script.pop()),
        closing(genx320.bursts(0, Timeouts(30, 30))) as bursts,
    ):
        events, until_us, size, lost = next(bursts)
    assert [events[name].tolist() for name in "xyp"] == [x, y, p]
    assert (np.diff(events["t"]) == 1).all()
    assert until_us - 128 <= events["t"][-1] <= until_us
    assert before_us <= until_us <= time.monotonic_ns() // 1000
    assert (size, lost) == ((320, 320), 0)
    assert node.released


def test_a_quiet_scene_still_tells_the_time_and_lost_buffers_are_counted(kernel):
    node = kernel.plug_genx320()
    with closing(genx320.bursts(0, Timeouts(30, 30))) as bursts:
        script = [buffer_of("EVT21", [], 1000)]
        with repeating(lambda: script and node.capture(script[0]) and script.pop()):
            assert len(next(bursts).events) == 0
        node.sequence += 3
        node.capture(buffer_of("EVT21", [], 5000))
        assert next(bursts).lost_buffers == 3


def test_each_missing_step_of_the_set_up_is_named(kernel):
    with pytest.raises(OSError, match="dtoverlay genx320"):
        next(genx320.bursts(0, Timeouts(30, 30)))
    kernel.plug("v4l-subdev5", Node({}, "genx320 11-003c"))
    with pytest.raises(OSError, match="rp5_setup_v4l"):
        next(genx320.bursts(0, Timeouts(30, 30)))
    kernel.plug_genx320()
    kernel.nodes["/dev/v4l-subdev5"].menu = []
    with pytest.raises(OSError, match="evt_format"):
        next(genx320.bursts(0, Timeouts(30, 30)))
