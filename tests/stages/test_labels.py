"""What the fields of `--classify` draw."""

from kinesight.outputs.drawing import draw
from kinesight.settings import Settings
from kinesight.stages.labels import LabelStage
from tests.media import Staged, packet


def test_a_frames_label_is_drawn_in_its_corner():
    seen = Staged(LabelStage(Settings.of()))(packet())
    plain = draw(seen)
    seen.extras["label"] = "nod"
    changed = (draw(seen) != plain).any(axis=2)
    assert changed[:20, :40].any() and not changed[30:].any()
