import json
import signal

from tests.service.harness import Service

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
