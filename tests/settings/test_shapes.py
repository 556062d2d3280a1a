import tomllib

import pytest

from kinesight import Pipeline
from kinesight.core.shapes import corners_px
from kinesight.settings import Settings, SettingsError
from kinesight.settings.load import load_settings
from kinesight.settings.shapes import as_text, renames
from kinesight.web.controls import live_toml

TRIANGLE = ((0, 0), (10, 0), (10, 5))
TEXTS = {"zones": "0,0 10,0 10,5", "ignore": "0,0 10,0 10,5", "lines": "0,0 10,5"}


@pytest.mark.parametrize("key", ["zones", "ignore"])
@pytest.mark.parametrize(
    "table",
    [
        {"a b": [[0, 0], [10, 0], [10, 5]]},
        {"a b": "0,0 10,0 10,5"},
        {"a b": "(0, 0); (10, 0); (10, 5)"},
        {"a b": [0, 0, 10, 0, 10, 5]},
        "a b = 0,0,10,0,10,5",
        ["a b=0,0 10,0 10,5"],
    ],
)
def test_polygons_as_people_write_them(key, table):
    assert getattr(Settings.of(**{key: table}), key) == {"a b": TRIANGLE}


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("0,0 10,0 10,5", ["area 1"]),
        (TRIANGLE, ["area 1"]),
        ([0, 0, 10, 0, 10, 5], ["area 1"]),
        ([TRIANGLE, "tv=0,0 10,0 10,5", "0,0 10,0 10,5"], ["area 1", "tv", "area 2"]),
        (["0,0 10,0 10,5", "area 1=0,0 10,0 10,5"], ["area 2", "area 1"]),
        ([], []),
    ],
)
def test_an_ignored_area_needs_no_name(given, names):
    assert Settings.of(ignore=given).ignore == dict.fromkeys(names, TRIANGLE)


@pytest.mark.parametrize(
    ("key", "table", "cause"),
    [
        ("zones", "a=0,0 1,1", "3 to 256 corners"),
        ("zones", "a=0,0 1,1 2", "odd"),
        ("zones", "a=0,0 1,1 2,2", "one line"),
        ("zones", "a=0,0 1,x 2,5", "valid number"),
        ("zones", "a=0,0 1,nan 2,5", "finite"),
        ("zones", "a=0,0 1,1e9 2,5", "million"),
        ("zones", "0,0 1,0 1,1", "NAME="),
        ("zones", "=0,0 1,0 1,1", "printable"),
        ("zones", {"a\nb": "0,0 1,0 1,1"}, "printable"),
        ("zones", {"\u200d\u3000": "0,0 1,0 1,1"}, "printable"),
        ("zones", ["a=0,0 1,0 1,1"] * 2, "two zones"),
        ("zones", [f"{n}=0,0 1,0 1,1" for n in range(65)], "64 zones"),
        ("lines", "a=0,0 1,0 1,1", "2 ends, not 3"),
        ("lines", "a=5,5 5,5", "one place"),
        ("lines", "0,0 1,1", "NAME=x,y x,y"),
        ("ignore", "0,0 1,1", "3 to 256 corners"),
    ],
)
def test_bad_shapes_are_refused_with_the_cause(key, table, cause):
    with pytest.raises(SettingsError, match=cause):
        Settings.of(**{key: table})


@pytest.mark.parametrize("key", TEXTS)
@pytest.mark.parametrize(
    "name", ["\U0001f468\u200d\U0001f373", "\U0001fae9", "front\xa0door", "玄関\u3000前", "poses"]
)
def test_a_name_survives_a_flag_the_page_and_a_file(key, name, tmp_path):
    settings = load_settings(**{key: (f"{name}={TEXTS[key]}",)})
    assert tomllib.loads(live_toml(settings))[key] == {name: TEXTS[key]}
    (tmp_path / "a.toml").write_text(live_toml(settings), encoding="utf-8")
    assert getattr(load_settings(tmp_path / "a.toml"), key) == getattr(settings, key)


@pytest.mark.parametrize("key", TEXTS)
def test_a_setting_below_a_table_of_shapes_is_named(key, tmp_path):
    (tmp_path / "a.toml").write_text(f'[{key}]\na = "{TEXTS[key]}"\nmqtt = "mqtt://10.0.0.2:1883"')
    with pytest.raises(SettingsError, match=rf"move mqtt above \[{key}\]"):
        load_settings(tmp_path / "a.toml")


@pytest.mark.parametrize("key", ["zones", "ignore"])
@pytest.mark.parametrize(
    ("typed", "taken", "warns"),
    [
        ("0,0.5 1,0.5 0,1 1,1", "0,0.5 1,0.5 1,1 0,1", False),
        ("0,0 5,0 9,0 0,9 5,9 9,9 0,0", "0,0 5,0 9,0 9,9 5,9 0,9", False),
        ("1,1 1,0 0,0 0,1", None, False),
        ("0,0 9,0 9,9 6,9 6,3 3,3 3,9 0,9", None, False),
        ("0,0 9,9 9,0 0,9 2,4", None, True),
    ],
)
def test_crossed_corners_are_put_in_order_or_else_reported(key, typed, taken, warns, caplog):
    settings = Pipeline([], poses=False, **{key: f"a={typed}"}).settings
    assert as_text(getattr(settings, key)["a"]) == (taken or typed)
    assert ("'a' crosses itself" in caplog.text) == warns


def test_a_shape_is_renamed_only_if_its_corners_stay():
    other = ((0, 0), (1, 0), (1, 1))
    assert renames({"a": TRIANGLE, "b": other}, {"c": TRIANGLE, "b": other}) == {"a": "c"}
    assert renames({"a": TRIANGLE}, {"c": other}) == {}
    assert renames({"a": TRIANGLE}, {"a": TRIANGLE, "copy": TRIANGLE}) == {}
    assert renames({"a": TRIANGLE, "b": TRIANGLE}, {"c": TRIANGLE}) == {"a": "c"}


def test_fractions_may_overhang_the_picture():
    assert corners_px(((-0.1, 0), (1.05, 1.5)), 100, 10).round(1).tolist() == [
        [-10.5, -0.5],
        [104.5, 14.5],
    ]
    assert corners_px(TRIANGLE, 100, 10).tolist() == [[0, 0], [10, 0], [10, 5]]
