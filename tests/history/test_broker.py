"""Urgent events and today's totals, against a real Mosquitto."""

import json

import pytest
from jinja2 import Template

from kinesight.core.stats import Stats
from kinesight.outputs import mqtt, outbox
from tests.history.happenings import SQUARE, Camera, knock, smoke
from tests.media import wait_until

ALARMS, DOOR = "kinesight/hall/alarms", "kinesight/hall/zones/door"


@pytest.fixture
def camera(broker, db, monkeypatch):
    monkeypatch.setattr(mqtt, "STALE_S", 0.5)
    monkeypatch.setattr(mqtt.Stats, "snapshot", lambda _: type("Busy", (), {"idle_s": 0}))

    def make(start="2027-01-02 12:00", **options):
        options = {"history": db, "zones": {"door": SQUARE}, **options}
        hall = Camera(start, mqtt=f"127.0.0.1:{broker.port}", mqtt_name="hall", **options)
        staged = hall.staged
        hall.outputs.append(mqtt.MqttOutput(staged.settings, Stats(), staged.fields, hall.output))
        return hall

    return make


def messages(heard, topic):
    return [json.loads(text) for each, text in heard.all if each == topic]


def test_alarms_wait_for_the_broker_and_for_home_assistant(broker, camera, monkeypatch):
    monkeypatch.setattr(outbox, "GRACE_S", 0)
    broker.start()
    heard = broker.listen()
    with camera() as hall:
        wait_until(lambda: hall.sees() or heard.last.get("kinesight/hall/status") == "online")
        hall.sees(knock(), smoke(1), at="2027-01-02 12:00")
        wait_until(lambda: messages(heard, f"{ALARMS}/event") and messages(heard, f"{DOOR}/event"))
        assert messages(heard, f"{DOOR}/event")[0]["time"] == "2027-01-02T12:00:00.000+01:00"
        wait_until(lambda: not hall.outputs[1]._outbox._unanswered)

        broker.stop()
        monkeypatch.setattr(outbox, "GRACE_S", 600)
        wait_until(lambda: not hall.outputs[1]._client.is_connected())
        hall.sees(knock(), smoke(2), smoke(3), at="2027-01-02 12:05")
        broker.start()
        heard = broker.listen()
        wait_until(lambda: heard.last.get("kinesight/hall/status") == "online")
        monkeypatch.setattr(outbox, "GRACE_S", 0)
        wait_until(lambda: len(messages(heard, f"{ALARMS}/event")) == 2)
        heard.publish("homeassistant/status", "online")
        wait_until(lambda: len(messages(heard, f"{ALARMS}/event")) == 4)
        heard.publish("homeassistant/status", "online")
    wait_until(lambda: heard.last["kinesight/hall/status"] == "offline")
    late = [
        {"event_type": "smoke", "time": "2027-01-02T12:05:00.000+01:00", "id": n} for n in (2, 3)
    ]
    assert messages(heard, f"{ALARMS}/event") == 2 * late
    assert not messages(heard, f"{DOOR}/event")


def test_undelivered_alarms_outlast_a_restart(broker, camera, db, monkeypatch):
    monkeypatch.setattr(outbox, "GRACE_S", 0)
    with camera() as hall:
        hall.sees(smoke(7))
        wait_until(lambda: list(db.parent.glob("*.outbox")))
    broker.start()
    heard = broker.listen()
    with camera():
        wait_until(lambda: not list(db.parent.glob("*.outbox")))
    wait_until(lambda: f"{ALARMS}/event" in heard.last)
    assert [each["id"] for each in messages(heard, f"{ALARMS}/event")] == [7]


def test_today_s_totals_outlast_a_restart_and_a_rename_and_end_at_midnight(broker, camera):
    broker.start()
    heard = broker.listen()
    with camera() as hall:
        wait_until(lambda: hall.sees() or f"{DOOR}/today" in heard.last)
        hall.sees(knock(), knock(id=2), smoke())
    with camera("2027-01-02 23:00") as hall:
        hall.sees(knock(event="ring"))
        wait_until(lambda: messages(heard, f"{DOOR}/today")[-1]["ring"])
        counts = [each["knock"] for each in messages(heard, f"{DOOR}/today")]
        assert counts == sorted(counts) and counts[-1] == 2
        sensor = json.loads(
            heard.last["homeassistant/sensor/kinesight_hall/zone_door_knock_today/config"]
        )
        assert (sensor["name"], sensor["state_class"]) == ("door knock today", "total_increasing")
        state = json.loads(heard.last[sensor["state_topic"]])
        assert Template(sensor["value_template"]).render(value_json=state) == "2"

        porch = "kinesight/hall/zones/porch/today"
        hall.change(zones={"porch": SQUARE})
        hall.sees()
        wait_until(lambda: state in messages(heard, porch) and not heard.last[f"{DOOR}/today"])
        hall.sees(knock("porch"), at="2027-01-03 00:00")
        wait_until(lambda: {"day": "2027-01-03", "knock": 1, "ring": 0} in messages(heard, porch))
    wait_until(lambda: messages(heard, f"{ALARMS}/today")[-1]["smoke"] == 0)
