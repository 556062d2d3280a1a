"""The real network on real videos."""

import pytest

from kinesight import Pipeline
from tests.tracking.scoring import accumulate, rows_of, scores

pytestmark = pytest.mark.usefixtures("mirror")


@pytest.mark.parametrize("every", [1, 4])
def test_identities_on_a_crowded_pavement(data, every):
    folder = data / "mot/TUD-Campus"
    frames = [
        rows_of(packet.people) for packet in Pipeline(folder / "video.mp4", detect_every=every)
    ]
    result = scores([accumulate(folder, frames)])
    assert result["IDF1"] > 0.68
    assert result["MOTA"] > 0.5
    assert result["Switches"] <= 4


def test_one_visitor_has_one_id_and_leaves_nothing_behind(data):
    packets = Pipeline(data / "clips/one_person_enter_leave.mp4")
    ids = [[person.id for person in packet.people] for packet in packets]
    assert ids[15:122] == [[1]] * 107
    assert ids[-3:] == [[], [], []]
