import numpy as np
import pytest
from numpy.testing import assert_allclose

from kinesight import Pipeline
from kinesight.core.packet import Packet
from kinesight.core.stats import Stats
from kinesight.frontend.background import background_motion
from kinesight.settings import Settings
from kinesight.stages.features import FeatureStage
from tests.frontend.scenes import drift, shifted, texture
from tests.media import person

SIZE = 640, 480


def points(count, left, top, width, height):
    shares = np.random.default_rng(count).random((count, 2))
    return (shares * (width, height) + (left, top)).astype(np.float32)


@pytest.mark.parametrize("step_px", [0.5, 1.2, 6])
def test_a_bare_room_outvotes_a_patterned_shirt(step_px):
    room, shirt = points(15, 0, 0, *SIZE), points(200, 250, 150, 120, 200)
    before = np.vstack([room, shirt])
    after = np.vstack([room, shirt + np.float32(step_px)]) + np.float32([3, -1])
    motion = background_motion(before, after, SIZE)
    assert_allclose(motion.matrix, [[1, 0, 3], [0, 1, -1]], atol=1e-3)
    assert motion.inliers.tolist() == [True] * 15 + [False] * 200


def test_there_is_no_motion_without_enough_background():
    corner, everywhere = points(100, 0, 0, 250, 200), points(100, 0, 0, *SIZE)
    assert background_motion(corner, corner, SIZE) is None
    assert background_motion(corner[:0], corner[:0], SIZE) is None
    assert background_motion(everywhere, everywhere, SIZE, [(0, 0, 520, 480)]) is None
    assert background_motion(everywhere, everywhere, SIZE, [(0, 0, 100, 480)]) is not None


@pytest.mark.parametrize(("marked", "shift_px"), [("person", 0), ("mover", 0), ("scene", 2)])
def test_people_and_movers_are_left_out_unless_the_whole_scene_moves(marked, shift_px):
    stage, box = FeatureStage(Settings(), Stats()), [70, 0, 180, 239]
    wall = np.tile(texture(), (2, 2))
    for index in range(2):
        picture = wall.copy()
        picture[:, 50:270] = shifted(wall, 2 * index, 0)[:, 50:270]
        packet = Packet("a", index, 0, 320, 240, surface=picture)
        if marked == "person":
            packet.people = [person()]
            packet.people[0].box[:] = box
        else:
            packet.extras["movers"] = [{"box": box if marked == "mover" else [0, 0, 300, 230]}]
        stage(packet)
    assert_allclose(packet.extras["camera_motion"]["centre_shift_px"], [shift_px, 0], atol=0.05)


def test_a_fixed_camera_does_not_follow_two_people_down_a_bare_corridor(data):
    packets = list(Pipeline(data / "clips/two_people_walking.mp4", features=True, poses=False))
    zoom, shift_px, known = drift(packets)
    assert (abs(zoom - 1) < 0.02, shift_px < 3, known > 0.5) == (True, True, True)
