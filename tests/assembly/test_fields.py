"""A stage's declared fields reach every output, with no other change."""

import csv
import json

import pytest
from jinja2 import Template

from kinesight import EventList, Field, Packet, Pipeline, Reading, Source, Stage, Table
from tests.media import Counting, person, read_jsonl, wait_until

SHELVES = Table("shelves", row="shelf", readings=(Reading("items", "n"),), publish=True, safe=True)


class Walker(Source):
    name = "walker"

    def packets(self, start_us=0):
        for index in range(4):
            people = [person(3, x=10 + 4 * index)] if index < 3 else []
            yield Packet(self.name, index, 500_000 * index, 96, 64, people=people)


class Shop(Stage):
    fields = (
        Field("x_px", "person", unit="px", publish=True, mirror=lambda x, width: width - 1 - x),
        Field("mood", publish=True),
        Field("busy", flag=True, publish=True),
        SHELVES,
        EventList("sales", kinds=("sold",), title="sale", table=SHELVES, publish=True),
    )

    def __call__(self, packet):
        for each in packet.people:
            each.extras.setdefault("x_px", each.box[0])
        sales = [{"event": "sold", "shelf": "a/b"}] * (packet.index == 3)
        packet.extras.update(mood="=calm", busy=bool(packet.people), sales=sales)
        packet.extras["shelves"] = {"a/b": {"n": 2, "unpublished": packet.index}}


def test_csv_has_a_column_for_each_plain_field(tmp_path):
    out = tmp_path / "a.csv"
    Pipeline(Walker(), stages=[Shop()], out=out).run()
    rows = list(csv.DictReader(out.read_text().splitlines()))
    assert list(rows[0])[-6:] == ["zones", "label", "label_score", "x_px", "mood", "busy"]
    assert [(row["id"], row["x_px"], row["mood"], row["busy"]) for row in rows[2:]] == [
        ("3", "18.0", "'=calm", "1"),
        ("", "", "'=calm", "0"),
    ]


def test_rows_are_never_appended_under_other_columns(tmp_path):
    for stages in ([], [Shop()], [], [Shop()]):
        Pipeline(Walker(), stages=stages, out=tmp_path / "a.csv", append=True).run()
    for name, count in (("a.csv", 7), ("a-2.csv", 9)):
        rows = list(csv.reader((tmp_path / name).read_text().splitlines()))
        assert (len(rows), len({len(row) for row in rows})) == (count, 1)


def test_a_replay_knows_the_fields_and_mirrors_only_what_it_can(tmp_path):
    Pipeline(Walker(), stages=[Shop()], out=[tmp_path / "a.mcap", tmp_path / "a.csv"]).run()
    Pipeline(tmp_path / "a.mcap", out=tmp_path / "b.csv").run()
    assert (tmp_path / "b.csv").read_text() == (tmp_path / "a.csv").read_text()
    flipped = next(iter(Pipeline(tmp_path / "a.mcap", flip=True)))
    assert (flipped.extras["mood"], flipped.people[0].extras) == ("=calm", {})
    assert flipped.fields.get("frame", "sales").table == SHELVES
    flipped = next(iter(Pipeline(tmp_path / "a.mcap", flip=True, stages=[Shop()])))
    assert flipped.people[0].extras == {"x_px": 85}


def test_mqtt_publishes_and_introduces_each_kind_of_field(broker):
    broker.start()
    heard = broker.listen()
    pipeline = Pipeline(Walker(), stages=[Shop()], mqtt=f"127.0.0.1:{broker.port}", mqtt_name="s")
    for packet in pipeline:
        if packet.index == 0:
            wait_until(lambda: heard.last.get("kinesight/s/status") == "online")
            first = dict(heard.last)
    wait_until(lambda: heard.last["kinesight/s/status"] == "offline")
    entities = {
        e["name"]: e for t in first if t.endswith("/config") for e in [json.loads(first[t])]
    }
    shown = {
        name: Template(entity["value_template"]).render(value=text, value_json=json.loads(text))
        for name, entity in entities.items()
        if (text := first.get(entity["state_topic"]))
    }
    assert (
        shown.items() >= {"x_px": "10.0", "mood": "=calm", "busy": "ON", "a/b items": "2"}.items()
    )
    assert entities["x_px"]["unit_of_measurement"] == "px" and "state_class" not in entities["mood"]
    assert json.loads(heard.last[entities["a/b sale"]["state_topic"]])["event_type"] == "sold"
    assert json.loads(heard.last[entities["a/b items"]["state_topic"]]) == {"shelf": "a/b", "n": 2}
    assert (heard.last["kinesight/s/busy"], heard.last["kinesight/s/people/x_px"]) == (
        "false",
        "{}",
    )


@pytest.mark.parametrize("declaration", [("frame",), ("id", "person"), ("a b",), ("a", "zone")])
def test_a_field_that_would_clash_is_refused(declaration):
    with pytest.raises(ValueError, match=r"own keys|cannot name|scope"):
        Field(*declaration)


@pytest.mark.parametrize("is_live", [False, True])
def test_extras_never_overwrite_a_core_key(tmp_path, is_live):
    def careless(packet):
        packet.extras["frame"] = "mine"

    source = Counting(2, 0.01 if is_live else None)
    pipeline = Pipeline(source, stages=[careless], poses=False, out=tmp_path / "a.jsonl")
    if is_live:
        pipeline.run()
        assert [line["frame"] for line in read_jsonl(tmp_path / "a.jsonl")] == [0, 1]
        assert pipeline.stats.snapshot().errors == {"careless": 2}
    else:
        with pytest.raises(ValueError, match=r"careless sets extras\['frame'\]"):
            pipeline.run()
