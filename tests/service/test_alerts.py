import json
import signal

from kinesight.history import History
from kinesight.stages.falls import FallStage
from kinesight.web.feed import Feed
from tests.media import wait_until
from tests.service.harness import Service
from tests.service.running import Running

FALLEN = {"id": 1, "trunk": [80, 90], "shoulders": [60, 90], "stature": 70}
FALLEN |= {"lying": True, "placed": True, "raised": {"down": "2020-01-01T12:00:00+01:00"}}
FORMAT_1 = {"format": 1, "view": "", "width": 160, "height": 120, "people": [FALLEN]}


def test_an_open_alert_outlasts_a_start_and_a_reload_until_falls_is_switched_off(tmp_path):
    (kept := tmp_path / "kinesight.alerts.json").write_text(json.dumps(FORMAT_1))
    with Service(tmp_path, {"falls": True}) as service:
        service.wait_for_results()
        service.configure(flip=True)
        service.process.send_signal(signal.SIGHUP)
        service.wait_until(lambda: len({each["run"] for each in service.results()}) == 2)
        assert all(each["down"] and not each["alerts"] for each in service.results())
        service.configure(falls=False)
        service.process.send_signal(signal.SIGHUP)
        service.wait_until(lambda: not kept.exists())


def test_a_looped_file_ends_it_by_beginning_again(folder):
    (folder / "kinesight.alerts.json").write_text(json.dumps(FORMAT_1))
    with Service(folder, {"falls": True, "sources": ["a.mp4"], "loop": True}) as service:
        service.wait_for_results()
        first = service.results()[0]
    assert (first["alerts"], first["down"]) == ([{"event": "up", "id": None}], False)


def test_acknowledging_ends_it_on_the_broker_in_the_history_and_for_good(
    folder, broker, monkeypatch
):
    monkeypatch.setattr(FallStage, "_end_alerts", lambda _: None)  # The file stands for a camera.
    (kept := folder / "kinesight.alerts.json").write_text(json.dumps(FORMAT_1))
    broker.start()
    heard, token = broker.listen(), "correct-horse-battery"
    mqtt = {"mqtt": f"127.0.0.1:{broker.port}", "mqtt_name": "hall"}
    with Running(folder, sources="a.mp4", falls=True, view_token=token, **mqtt) as service:

        def ask(body, token=token, **headers):
            headers["authorization"] = f"Bearer {token}"
            return service._http.post(f"{service.url}/api/alerts", json=body, headers=headers)

        wait_until(lambda: heard.last.get("kinesight/hall/down") == "true")
        every = {"action": "acknowledge"}
        assert ask(every, token="wrong").status_code == 401
        assert ask(every, origin="http://elsewhere.test").status_code == 403
        assert [ask(body).status_code for body in ({}, every | {"ids": [3]})] == [400, 400]
        assert ask(every | {"id": 3}).status_code == 409
        assert json.loads(kept.read_text())["people"]
        assert ask(every).is_success
        wait_until(lambda: heard.last["kinesight/hall/down"] == "false")
        wait_until(lambda: "acknowledged" in heard.last.get("kinesight/hall/alerts/event", ""))
        assert [ask(body).status_code for body in (every, every | {"id": None})] == [200, 409]
    assert [(e.kind, e.event) for e in History("history.db").events()] == [
        ("alert", "acknowledged")
    ]
    assert json.loads(kept.read_text())["people"] == []


def test_before_the_first_result_nobody_is_told_that_an_alert_has_ended(folder, monkeypatch):
    monkeypatch.setattr(Feed, "publish", lambda *_: None)
    with Running(folder, sources="a.mp4", falls=True) as service:
        answer = service._http.post(f"{service.url}/api/alerts", json={"action": "acknowledge"})
    assert (answer.status_code, answer.text) == (503, "there is no result yet")


def test_switching_falls_off_takes_its_last_word_off_the_broker(folder, broker):
    broker.start()
    heard = broker.listen()
    settings = {"sources": "a.mp4", "mqtt": f"127.0.0.1:{broker.port}", "mqtt_name": "hall"}
    with Running(folder, **settings, falls=True) as service:
        wait_until(lambda: heard.last.get("kinesight/hall/down") == "false")
        service.reload(**settings)
        wait_until(lambda: heard.last["kinesight/hall/down"] == "")
    assert heard.last["kinesight/hall/people"] == "0"
