"""Which zone a name in `rest_zones` means."""

import pytest

from tests.stages.test_falls import FALL, FLOOR, alerts, film, play

MAT, CORNER = FLOOR["zones"]["mat"], "0,0 .1,0 0,.1"


@pytest.mark.parametrize(
    ("zones", "is_rest"),
    [
        ({"mat": MAT}, True),
        ({"mat": MAT, "Mat": CORNER}, False),
        ({"mat": MAT, "MAT": MAT}, False),
    ],
)
def test_letter_case_matters_only_between_namesakes(zones, is_rest):
    assert bool(alerts(play(film(FALL), zones=zones, rest_zones="Mat"))) != is_rest
