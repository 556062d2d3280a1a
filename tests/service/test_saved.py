"""What is set on the page stays."""

import json
import os

import pytest

from kinesight.service import saved
from kinesight.service.saved import SavedSettings
from kinesight.settings import Live, Settings
from tests.media import wait_until
from tests.service.running import Running

LEFT, RIGHT, TOP = "0,0 0.5,0 0.5,1", "0.5,0 1,0 1,1", "0,0 1,0 1,0.5"


def restarted(path, changes=(), **from_file):
    """The settings that a service ends with, if it starts from a file and gets some changes."""
    store = SavedSettings(path, Settings.of(**from_file))
    store.keep(dict(changes))
    store.close()
    store.wait(60)
    return store.settings


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.json"


def test_changes_survive_reloads_and_restarts_until_the_file_changes_them(folder):
    def live():
        settings = service.run().settings
        return settings.score_threshold, settings.max_poses, list(settings.zones)

    with Running(folder, sources="a.mp4", max_poses=5) as service:
        service.post("/api/settings", score_threshold=0.6, max_poses=7, zones={"玄関": LEFT})
        service.reload()
        assert live() == (0.6, 7, ["玄関"])
        service.reload(sources="a.mp4", max_poses=5, flip=True)
        assert live() == (0.6, 7, ["玄関"])
        service.reload(sources="a.mp4", max_poses=9, flip=True)
        assert live() == (0.6, 9, ["玄関"])
        service.post("/api/settings", score_threshold=0.7)
    with Running(folder, sources="a.mp4", max_poses=5, zones={"desk": RIGHT}) as service:
        assert live() == (0.7, 5, ["玄関", "desk"])


def test_every_live_setting_comes_back_as_it_was_set(path):
    changes = {"zones": {"a": LEFT}, "lines": {"b": "0,0 1,1"}, "ignore": {"c": TOP}}
    changes |= {"rest_zones": ["a"], "zone_anchor": "center"}
    for key in Settings.marked(Live):
        default = Settings.model_fields[key].default
        if isinstance(default, int | float):
            changes[key] = {bool: not default, int: default + 1}.get(type(default), default / 2)
    assert restarted(path, changes) == restarted(path) == Settings.of(**changes)
    assert json.loads(path.read_text())["version"] == 1


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        ({"a": LEFT, "b": LEFT}, {"a": RIGHT, "new": TOP}),
        ({"a": LEFT, "b": LEFT, "c": LEFT}, {"a": RIGHT, "new": TOP, "c": LEFT}),
        ({"a": TOP, "b": LEFT}, {"a": TOP, "new": TOP}),
        ({"a": LEFT, "b": TOP}, {"a": RIGHT, "b": TOP, "new": TOP}),
        ({"a": LEFT, "b": LEFT, "new": LEFT}, {"a": RIGHT, "new": LEFT}),
        ({}, {"new": TOP}),
    ],
)
def test_each_shape_is_a_key_of_its_own(path, edited, expected):
    restarted(path, {"zones": {"a": RIGHT, "new": TOP}}, zones={"a": LEFT, "b": LEFT})
    for _ in range(2):
        assert restarted(path, zones=edited).zones == Settings.of(zones=expected).zones


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        (["cot", "mat", "sofa"], ("cot", "bed", "sofa")),
        (["cot", "mat", "bed"], ("cot", "bed")),
        (["mat"], ("bed",)),
    ],
)
def test_a_bed_marked_on_the_page_stays_a_rest_zone_when_the_file_changes(path, edited, expected):
    restarted(path, {"rest_zones": ["cot", "bed"]}, rest_zones=["cot", "mat"])
    for _ in range(2):
        assert restarted(path, rest_zones=edited).rest_zones == expected


def test_writing_the_default_into_the_file_is_an_edit(path):
    restarted(path, {"max_poses": 3})
    assert restarted(path, max_poses=100).max_poses == 100
    assert restarted(path).max_poses == 100


def test_a_dragged_slider_is_written_twice_and_an_untouched_one_never(path, monkeypatch):
    synced = []
    monkeypatch.setattr(saved, "_PAUSE_S", 600)
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(path.exists()))
    restarted(path, {"max_poses": 100})
    assert not path.exists()
    store = SavedSettings(path, Settings.of())
    for count in range(1, 50):
        store.keep({"max_poses": count})
        wait_until(lambda: len(synced) == 2)
    store.close()
    store.wait(60)
    assert restarted(path).max_poses == 49
    assert synced == [False, True, True, True]  # the content before it gets its name, then that


def test_a_failed_write_keeps_the_old_file_says_why_and_is_tried_again(path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(saved, "_PAUSE_S", 0.01)
    restarted(path, {"max_poses": 3})
    store = SavedSettings(path, Settings.of())
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        store.keep({"max_poses": 4})
        wait_until(lambda: store.problem == "No space left on device")
        assert restarted(path).max_poses == 3
    wait_until(lambda: store.problem is None)
    store.close()
    assert restarted(path).max_poses == 4


@pytest.mark.parametrize("text", ["", "\0\0\0", "[]", '{"version": 1, "changes": {"zones": 3}}'])
def test_a_damaged_file_is_set_aside(path, text, caplog):
    path.write_text(text)
    assert restarted(path, {"max_poses": 3}) == restarted(path) == Settings.of(max_poses=3)
    assert path.with_suffix(".rejected").read_text() == text and "damaged" in caplog.text


def test_only_valid_live_settings_are_taken(path):
    values = {"privacy": False, "max_poses": 0, "nms_radius": 4}
    changes = {key: {"value": value, "file": []} for key, value in values.items()}
    path.write_text(json.dumps({"version": 1, "changes": changes}))
    assert restarted(path, privacy=True) == Settings.of(privacy=True, nms_radius=4)
    assert json.loads(path.with_suffix(".rejected").read_text())["changes"] == changes


def test_a_newer_format_is_left_alone(path, caplog):
    path.write_text('{"version": 2}')
    restarted(path, {"max_poses": 3})
    assert path.read_text() == '{"version": 2}' and "newer Kinesight" in caplog.text
