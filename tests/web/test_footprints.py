"""Footprints lie where zones and lines would count."""

import numpy as np
import pytest

from kinesight.core.fields import Fields
from kinesight.web.footprints import Footprints
from tests.media import packet, person


@pytest.mark.parametrize(
    ("people", "motion_only", "cells"),
    [
        ([person(x=22, y=8)], False, [[30, 20]]),
        ([person(x=500, y=500), person(x=-500, y=-500)], False, [[0, 0], [47, 63]]),
        ([], False, []),
        ([], True, [[15, 40]]),
    ],
)
def test_they_are_of_what_the_camera_counts(people, motion_only, cells):
    seen, footprints = packet(people=people), Footprints()
    seen.fields = Fields(motion_only=motion_only)
    seen.extras["movers"] = [{"id": 1, "box": [55, 10, 10, 10]}]
    footprints.add(seen)
    assert np.argwhere(footprints.picture()).tolist() == cells
