"""Changing one shape at a time."""

import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from kinesight.settings import Settings
from kinesight.web.controls import live_toml
from kinesight.web.edits import ShapeEdit
from tests.media import Counting, person, wait_until
from tests.runtime.test_playback import ROOM, two_people

TRIANGLE, OTHER = [[0, 0], [1, 0], [1, 1]], [[0, 0], [1, 1], [0, 1]]
BOW_TIE = [[0, 0], [1, 1], [1, 0], [0, 1]]
KNOT = [*BOW_TIE, [0.2, 0.5]]


def edit(served, action, name, table="zones", **more):
    body = {"action": action, "table": table, "name": name, **more}
    return served.http.post("/api/shapes", json=body)


def test_edits_from_many_senders_all_hold_and_may_be_sent_twice(serve):
    served = serve(Counting(2))

    def work(number):
        name = f"zone {number}"
        for action, more in (
            ("add", {"corners": TRIANGLE, "rest": number < 4}),
            ("change", {"corners": OTHER}),
            ("delete", {}) if number % 2 else ("rename", {"new_name": f" {number}\u3000"}),
        ):
            for _ in range(2):
                edit(served, action, name, **more).raise_for_status()

    with ThreadPoolExecutor(8) as senders:
        list(senders.map(work, range(8)))
    settings = served.http.get("/api/status").json()["settings"]
    assert settings["zones"] == dict.fromkeys("0246", OTHER)
    assert sorted(settings["rest_zones"]) == ["0", "2"]


@pytest.mark.parametrize(
    ("change", "rest_zones"),
    [
        ({"action": "change", "corners": OTHER}, ["Bed"]),
        ({"action": "change", "rest": False}, []),
        ({"action": "rename", "new_name": "cot"}, ["cot"]),
        ({"action": "delete"}, []),
    ],
)
def test_an_edit_follows_a_rest_zone_in_another_letter_case(change, rest_zones):
    settings = Settings.of(zones={"bed": TRIANGLE}, rest_zones="Bed")
    changes = ShapeEdit(table="zones", name="bed", **change).changes(settings)
    assert changes["rest_zones"] == rest_zones


def test_a_refused_edit_says_why_and_changes_nothing(serve):
    served = serve(Counting(2), zones={"café": TRIANGLE, "old": KNOT})
    before = served.pipeline.settings
    for action, name, more, status, cause in (
        ("add", "cafe\u0301 ", {"corners": OTHER}, 409, "another zone is already named “café”"),
        ("rename", "old", {"new_name": "café"}, 409, "another zone is already named"),
        ("change", "gone", {"rest": True}, 409, "the zone “gone” has been deleted or renamed"),
        ("rename", "gone", {"new_name": "new"}, 409, "the zone “gone” has been"),
        ("rename", "old", {"new_name": " "}, 400, "a name is 1 to 64"),
        ("add", "new", {"corners": BOW_TIE}, 400, "the outline crosses itself"),
        ("add", "new", {}, 400, "a polygon has 3 to"),
        ("add", "new", {"corners": TRIANGLE, "table": "lines"}, 400, "a line has 2 ends"),
        ("add", "new", {"table": "sources"}, 400, "table Input should be"),
    ):
        answer = edit(served, action, name, **more)
        assert (answer.status_code, answer.text[: len(cause)]) == (status, cause)
    assert served.pipeline.settings is before

    assert edit(served, "delete", "old").is_success
    assert edit(served, "restore", "old", corners=KNOT).is_success
    assert served.pipeline.settings.zones == before.zones


def test_a_zone_that_is_renamed_and_moved_while_paused_keeps_its_total(serve):
    served = serve(Counting(100), poses=True, detector=two_people, zones=ROOM).first_result()

    def latest():
        return served.http.get("/api/latest").json()

    wait_until(lambda: latest()["zones"]["room"]["entries"], 100)
    served.pipeline.playback.pause()
    wait_until(lambda: served.pipeline.stats.waiting_for)
    edit(served, "rename", "room", new_name="hall")
    edit(served, "change", "hall", corners=[[0.9, 0], [1, 0], [1, 0.1]])
    served.pipeline.playback.resume()
    wait_until(lambda: latest()["frame"] == 99, 100)
    assert latest()["zones"]["hall"]["entries"] == 1


def test_moves_just_before_and_after_a_rename_keep_the_total(serve):
    class Visited(Counting):
        def packets(self, start_us=0):
            for packet in super().packets(start_us):
                packet.t_us *= 10
                packet.people = [person()] if packet.index < 3 else []
                yield packet

    served = serve(Visited(10**6, pause_s=0.2), zones=ROOM).first_result()

    def latest():
        return served.http.get("/api/latest").json()

    wait_until(lambda: latest()["frame"] > 3)
    edit(served, "change", "room", corners=TRIANGLE)
    edit(served, "rename", "room", new_name="hall")
    edit(served, "change", "hall", corners=OTHER)
    frame = latest()["frame"]
    wait_until(lambda: latest()["frame"] > frame + 1)
    assert latest()["zones"]["hall"]["entries"] == 1


@pytest.mark.parametrize("heading", ["", "[cameras.door]\n"])
def test_the_export_can_be_pasted_above_other_settings(heading):
    settings = Settings.of(zones={'a.b "c"': TRIANGLE, "d": OTHER}, lines="e=0,0 1,1")
    pasted = tomllib.loads(f"{heading}{live_toml(settings)}privacy = true\n")
    read = Settings.of(**pasted["cameras"]["door"] if heading else pasted)
    assert (read.zones, read.lines, read.privacy) == (settings.zones, settings.lines, True)
