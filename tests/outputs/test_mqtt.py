"""Against a real mosquitto on loopback."""

import json
import logging
import re
import shutil
import socket
import subprocess

import pytest
from jinja2 import Template

from kinesight import Pipeline
from kinesight.core.errors import describe
from kinesight.core.fields import Fields
from kinesight.core.stats import Stats
from kinesight.outputs import mqtt
from kinesight.outputs.discovery import discovery_messages
from kinesight.outputs.topics import Topics, slug
from kinesight.settings import Settings, SettingsError
from kinesight.settings.mqtt import Broker, parse_broker
from kinesight.stages.zones import ZoneStage
from tests.media import (
    KINESIGHT,
    Counting,
    Staged,
    numbered,
    packet,
    person,
    wait_until,
    write_video,
)
from tests.outputs.mosquitto import free_port

EVERYWHERE = "0,0 1,0 1,1 0,1"
STATUS, PEOPLE, DOOR = (f"kinesight/hall/{end}" for end in ("status", "people", "zones/door"))
PASSWORD = "p@ss/w:rd#1"


class Camera:
    def __init__(self, url, **options):
        options = {"mqtt_name": "hall", "zones": {"door": EVERYWHERE}, **options}
        settings = Settings.of(mqtt=url, **options)
        self.stats, self.index = Stats(), 0
        self.zones = Staged(ZoneStage(settings), settings=settings)
        self.output = mqtt.MqttOutput(settings, self.stats, self.zones.fields)

    def sees(self, *ids, frames=30):
        for _ in range(frames):
            seen = packet(self.index, [person(id_, 10 * id_) for id_ in ids])
            self.index += 1
            self.zones(seen)
            self.stats.finished_packet()
            self.output.write(seen)


@pytest.fixture
def camera(broker):
    made = []

    def make(url=None, **options):
        made.append(Camera(url or f"127.0.0.1:{broker.port}", **options))
        return made[-1]

    yield make
    for each in made:
        each.output.close()


def test_counts_events_and_availability_survive_a_restart_of_the_broker(broker, camera):
    broker.start()
    heard, hall = broker.listen(), camera()
    wait_until(lambda: heard.last.get(STATUS) == "offline")
    hall.sees(1, 2)
    wait_until(lambda: heard.last.get(STATUS) == "online" and f"{DOOR}/event" in heard.last)
    hall.sees(1, frames=3)
    hall.sees(1, 2)
    hall.sees(1)
    wait_until(lambda: heard.last[PEOPLE] == "1" and "leave" in heard.last[f"{DOOR}/event"])
    assert [text for topic, text in heard.all if topic == PEOPLE] == ["0", "2", "1"]
    assert json.loads(heard.last[DOOR]) == {"zone": "door", "count": 1, "ids": [1], "entries": 2}
    sent = [json.loads(text) for topic, text in heard.all if topic.endswith("/event")]
    assert [(e["event_type"], e["id"]) for e in sent] == [("enter", 1), ("enter", 2), ("leave", 2)]
    entities = {topic for topic in heard.last if topic.endswith("/config")}

    broker.stop()
    wait_until(lambda: hall.stats.snapshot().errors)
    hall.sees(1, 3, 4)
    assert hall.stats.snapshot().drops == {"mqtt": 2}
    broker.start()
    heard = broker.listen()
    wait_until(lambda: heard.last.get(STATUS) == "online" and heard.last.get(PEOPLE) == "3")
    wait_until(lambda: set(heard.last) == {STATUS, PEOPLE, DOOR, *entities})
    hall.output.close()
    wait_until(lambda: heard.last[STATUS] == "offline")


def test_the_will_tells_of_a_killed_process(broker, tmp_path):
    broker.start()
    heard = broker.listen()
    video = write_video(tmp_path / "a.mp4", [numbered(n) for n in range(5)])
    flags = ["--no-poses", "--loop", "--mqtt-name", "hall", "--mqtt", f"127.0.0.1:{broker.port}"]
    with subprocess.Popen([KINESIGHT, "run", video, *flags]) as process:
        try:
            wait_until(lambda: heard.last.get(STATUS) == "online", 200)
        finally:
            process.kill()
    wait_until(lambda: heard.last[STATUS] == "offline")


def test_the_status_follows_the_results_and_outlives_a_late_will(broker, camera, monkeypatch):
    monkeypatch.setattr(mqtt, "STALE_S", 2.0)
    broker.start()
    heard, hall = broker.listen(), camera()

    def online_while_seeing():
        hall.sees(frames=1)
        return heard.last.get(STATUS) == "online"

    wait_until(online_while_seeing)
    heard.all.clear()
    heard.publish(STATUS, "offline", retain=True)
    wait_until(lambda: online_while_seeing() and (STATUS, "offline") in heard.all)
    monkeypatch.setattr(mqtt, "STALE_S", 0.1)
    wait_until(lambda: heard.last[STATUS] == "offline")


def test_removed_zones_leave_nothing_and_home_assistant_is_greeted(broker, camera):
    broker.start()
    heard = broker.listen()
    neighbour = "homeassistant/sensor/kinesight_hall2/zone_old_people/config"
    heard.publish(neighbour, "{}", retain=True)
    first = camera(zones={"old": EVERYWHERE})
    first.sees()
    wait_until(lambda: heard.last.get(STATUS) == "online")
    first.output.close()

    def retained(word):
        return [topic for topic, text in list(heard.last.items()) if text and word in topic]

    assert len(retained("old")) == 5
    second = camera(zones={"door": EVERYWHERE, "desk": EVERYWHERE})
    second.sees()
    wait_until(lambda: retained("old") == [neighbour] and len(retained("desk")) == 4)
    second.zones.settings = Settings.of(zones={"door": EVERYWHERE})
    second.sees()
    wait_until(lambda: not retained("desk"))
    heard.last.clear()
    heard.publish("homeassistant/status", "online")
    wait_until(lambda: len(retained("/config")) == 5 and PEOPLE in heard.last)


def test_password_and_tls(broker, camera, tmp_path, caplog):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    caplog.set_level(logging.DEBUG)
    certificate, key, passwords = (tmp_path / name for name in ("cert.pem", "key.pem", "passwd"))
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "pi", PASSWORD], check=True)
    port = free_port()
    broker.start(
        f"listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\n"
        f"password_file {passwords}\n"
    )
    heard, url = broker.listen(), f"mqtts://pi@127.0.0.1:{port}"
    camera(url, mqtt_password=PASSWORD, mqtt_name="distrusting").sees()
    camera(url, mqtt_password="mistaken", mqtt_ca=certificate, mqtt_name="mistaken").sees()
    camera(url.replace("pi@", f"pi:{PASSWORD}@"), mqtt_ca=certificate).sees()
    wait_until(lambda: "certificate verify failed" in caplog.text)
    wait_until(lambda: "refused the connection: Not authorized" in caplog.text)
    wait_until(lambda: heard.last.get(STATUS) == "online")
    assert all("hall" in topic for topic in heard.last)
    assert PASSWORD not in caplog.text + str(heard.all) and "mistaken" not in caplog.text


@pytest.mark.parametrize("mute", [False, True])
def test_a_broker_that_is_down_or_mute_never_stalls_the_run(mute):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if mute:
            server.listen()
        url = f"mqtt://127.0.0.1:{server.getsockname()[1]}"
        assert len(list(Pipeline(Counting(300), poses=False, mqtt=url))) == 300


# From Home Assistant's pages on MQTT discovery and the MQTT sensor, binary sensor and event.
CONFIG_TOPIC = re.compile(r"homeassistant/(\w+)/[a-zA-Z0-9_-]+/[a-zA-Z0-9_-]+/config")
SHARED = {"availability_topic", "device", "device_class", "icon", "name", "origin", "unique_id"}
OPTIONAL = {"sensor": {"state_class"}, "binary_sensor": set(), "event": set()}
REQUIRED = {"sensor": set(), "binary_sensor": set(), "event": {"event_types"}}


def test_discovery_is_as_home_assistant_documents_it_whatever_the_names():
    names = ["door", "a/b", "a+b", "a b", "a_b", "#", "Küche", "玄関", "{{ 7 * 7 }}"]
    topics = Topics(Settings.of(mqtt_name="Pi #1/ü"))
    declared = Fields(ZoneStage.fields), {"zones": names}
    messages = discovery_messages(topics, *declared)
    entities = {topic: json.loads(text) for topic, text in messages.items()}
    assert len({e["unique_id"] for e in entities.values()}) == len(entities) == 2 + 3 * len(names)
    for topic, entity in entities.items():
        kind = CONFIG_TOPIC.fullmatch(topic)[1]
        required = {"state_topic", *REQUIRED[kind]}
        assert required <= set(entity) <= required | SHARED | OPTIONAL[kind] | {"value_template"}
        assert set(entity["device"]) == {"identifiers", "name", "model", "sw_version"}
        assert (entity["device"]["name"], entity["origin"]["name"]) == ("Pi #1/ü", "Kinesight")
        assert re.fullmatch(r"kinesight(/[a-zA-Z0-9_-]+)+", entity["state_topic"])
        if kind != "event":
            for count, flag in ((0, "OFF"), (2, "ON")):
                state = count if entity["state_topic"] == topics.people else {"count": count}
                shown = Template(entity["value_template"]).render(
                    value=json.dumps(state), value_json=state
                )
                assert shown == (str(count) if kind == "sensor" else flag)
    assert {f"{name} people" for name in names} < {e["name"] for e in entities.values()}
    assert slug("door") == "door"
    assert discovery_messages(Topics(Settings.of(mqtt_discovery="")), *declared) == {}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("hub.local", Broker("hub.local", 1883, False, None, None)),
        (" MQTTS://Hub/ ", Broker("hub", 8883, True, None, None)),
        ("mqtt://me:a%40b@[::1]:99", Broker("::1", 99, False, "me", "a@b")),
        ("me:a@b/c#d@hub", Broker("hub", 1883, False, "me", "a@b/c#d")),
    ],
)
def test_broker_addresses(url, expected):
    assert parse_broker(url) == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mqtt": "http://me:hush@hub"}, "mqtt://"),
        ({"mqtt": "http://me:hush@hub:80"}, "mqtt://"),
        ({"mqtt": "mqtt://me:hush"}, "mqtt://"),
        ({"mqtt": "mqtt://me:hush@a..b"}, "mqtt://"),
        ({"mqtt": "hub", "mqtt_password": "hush"}, "needs a user"),
        ({"mqtt": "hub", "mqtt_ca": "ca.pem"}, "mqtts://"),
        ({"mqtt_topic": "a/#"}, "no \\+ or #"),
    ],
)
def test_bad_settings_name_the_cause_and_no_password(options, cause):
    with pytest.raises(SettingsError, match=cause) as refusal:
        Settings.of(**options)
    assert "hush" not in str(refusal.value)
    assert describe(refusal.value) == str(refusal.value)


def test_a_missing_authority_is_named(tmp_path):
    settings = Settings.of(mqtt="mqtts://127.0.0.1", mqtt_ca=tmp_path / "ca.pem")
    with pytest.raises(ValueError, match=r"ca\.pem: No such file"):
        mqtt.MqttOutput(settings, Stats(), Fields())
