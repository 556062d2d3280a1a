import csv
import json

import numpy as np
import pytest

from kinesight.outputs.table import CsvOutput
from kinesight.pose import text
from kinesight.pose.drawing import draw_tag, draw_text
from kinesight.settings import Settings
from kinesight.stages.zones import ZoneStage
from tests.media import Staged, packet, person

WHOLE = "0,0 1,0 1,1 0,1"


def in_zones(*names):
    settings = Settings.of(zones=dict.fromkeys(names, WHOLE), zone_enter_s=0)
    return Staged(ZoneStage(settings), settings=settings)(packet(0, [person()]))


@pytest.mark.parametrize(
    ("names", "plain"),
    [
        (["a", "b"], "a;b"),
        (["[1] hall", "кухня"], "[1] hall;кухня"),
        (["a;b"], None),
        (['["a"]'], None),
    ],
)
def test_a_cell_of_names_can_be_split_again(tmp_path, names, plain):
    output = CsvOutput(tmp_path / "a.csv")
    output.write(in_zones(*names))
    output.close()
    cell = next(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))["zones"]
    assert cell == plain if plain else json.loads(cell) == names


@pytest.mark.parametrize(
    "names", [("дом", "сад"), ("厨房", "客厅"), ("é", "è"), ("\ue010", "\ue011")]
)
def test_names_in_any_script_are_drawn_distinctly(names):
    pictures = set()
    for name in *names, "??", "???":
        result, canvas = in_zones(name), np.zeros((64, 96, 3), np.uint8)
        for field in result.fields:
            if field.draw:
                field.draw(canvas, result)
        pictures.add(canvas.tobytes())
    assert len(pictures) == 4


def test_what_no_font_has_is_spelt_as_its_code(monkeypatch, caplog):
    monkeypatch.setattr(text, "_fallbacks", list)
    assert np.array_equal(text.text_mask("a\u0e01\u094b", 14), text.text_mask(r"a\u0e01\u094b", 14))
    assert "install fonts" in caplog.text


@pytest.mark.parametrize(("x", "y"), [(-500, 5), (5, -500), (500, 5), (5, 500), (-3, -3), (25, 15)])
def test_text_may_leave_the_picture(x, y):
    canvas = np.zeros((20, 30, 3), np.uint8)
    draw_text(canvas, "WWW", x, y, (255, 0, 0), 14)
    assert canvas[..., 0].any() == (abs(x) + abs(y) < 100) and not canvas[..., 1:].any()
    draw_tag(canvas, "two\nlines", x, y, (0, 255, 0), 1)
