import json
import socket
import threading
import tomllib
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kinesight import Pipeline
from kinesight.core.packet import Packet
from kinesight.settings import Live, Secret, Settings, Shapes
from kinesight.web import routes, scene
from kinesight.web.output import _listen
from kinesight_drivers.frames.frame import ArrayFrame
from tests.media import Counting, number_of, numbered, wait_until
from tests.web.viewer import ask, find_everything, next_scene, open_socket

ODD_NAME = '<b>"a\\b"} 1'


def camera():
    return Counting(10**6, pause_s=0.01)


def picture(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


@pytest.fixture
def encoded(monkeypatch):
    """The shape of each picture that is encoded."""
    shapes, encode = [], scene.encode_picture

    def counting(pixels, *options):
        shapes.append(pixels.shape)
        return encode(pixels, *options)

    monkeypatch.setattr(scene, "encode_picture", counting)
    return shapes


def test_results_stream_in_order_as_lines_or_events(serve):
    served = serve(camera()).first_result()
    for accept, prefix in (("*/*", ""), ("text/event-stream", "data: ")):
        with served.http.stream("GET", "/api/results", headers={"accept": accept}) as response:
            lines = filter(None, response.iter_lines())
            frames = [json.loads(next(lines)[len(prefix) :])["frame"] for _ in range(5)]
        assert frames == sorted(set(frames))
    assert served.http.get("/api/latest").json()["frame"] >= frames[-1]


def test_health_follows_the_source(serve, monkeypatch):
    released = threading.Event()
    served = serve(camera(), stages=[lambda _: released.wait()])

    def health():
        response = served.http.get("/healthz")
        return response.status_code, response.json()["status"]

    try:
        monkeypatch.setattr("kinesight.core.health.STALLED_S", 1e6)
        assert health() == (503, "starting")
        assert served.http.get("/api/latest").status_code == 503
        monkeypatch.setattr("kinesight.core.health.STALLED_S", 0)
        assert health() == (503, "stalled")
        served.pipeline.stats.waiting_for = "the camera"
        assert health() == (503, "waiting for the camera")
        served.pipeline.stats.waiting_for = None
        monkeypatch.setattr("kinesight.core.health.STALLED_S", 1e6)
    finally:
        released.set()
    wait_until(lambda: health() == (200, "ok"))


def test_metrics_parse_and_keep_names_as_text(serve):
    def one_person(packet):
        find_everything(packet)
        packet.extras["zones"] = {ODD_NAME: {"count": 1, "entries": 4}}

    served = serve(camera(), stages=[one_person]).first_result()
    served.pipeline.stats.dropped("a\n\udcff.jsonl", 3)
    served.pipeline.stats.drivers["inference"] = "cpu"
    families = text_string_to_metric_families(served.http.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["kinesight_zone_people", ODD_NAME] == values["kinesight_people",] == 1
    assert values["kinesight_zone_entries_total", ODD_NAME] == 4
    assert values["kinesight_dropped_total", "a\n?.jsonl"] == 3
    assert values["kinesight_driver_info", "cpu", "inference"] == 1
    assert values["kinesight_frames_total",] > 0 < values["kinesight_stage_seconds", "one_person"]
    assert served.http.get("/api/status").json()["drops"]["a\n\udcff.jsonl"] == 3


def test_live_settings_change_and_come_back_as_toml(serve):
    served = serve(camera())
    changes = {"score_threshold": 0.55, "zones": {ODD_NAME: [[0, 0], [0.125, 0], [1, 1]]}}
    status = served.http.post("/api/settings", json=changes).json()
    assert served.pipeline.settings.score_threshold == 0.55
    pasted = Settings.of(**tomllib.loads(status["toml"]))
    assert pasted.model_fields_set == set(Settings.marked(Live))
    assert all(getattr(pasted, n) == getattr(served.pipeline.settings, n) for n in changes)

    for body, cause in (
        ('{"score_threshold": 7}', "less than or equal to 1"),
        ('{"privacy": false}', "not a live setting: privacy"),
        ('{"self": 1}', "not a live setting"),
        ("[]", "should be an object"),
        ("{", "Invalid JSON"),
    ):
        response = served.http.post("/api/settings", content=body)
        assert response.status_code == 400 and cause in response.text
    too_much = b" " * (routes.MAX_BODY_BYTES + 1)
    assert served.http.post("/api/settings", content=too_much).status_code == 413
    assert served.http.post("/api/playback", json={"action": "pause"}).status_code == 409


def test_every_live_number_has_a_slider_whose_whole_range_is_valid(serve):
    groups = serve(camera()).http.get("/api/page").json()["groups"]
    controls = {control["name"]: control for group in groups for control in group["controls"]}
    assert set(controls) == set(Settings.marked(Live)) - {*Settings.marked(Shapes), "rest_zones"}
    for name, control in controls.items():
        if control["kind"] == "slider":
            assert control["min"] <= control["start"] <= control["max"]
            for value in (control["min"], control["min"] + control["step"], control["max"]):
                assert getattr(Settings.of(**{name: value}), name) == value


def test_a_file_pauses_steps_and_seeks(serve):
    served = serve(Counting(5000)).first_result()

    def move(action, **more):
        return served.http.post("/api/playback", json={"action": action, **more})

    def reaches(frame):
        wait_until(lambda: served.http.get("/api/latest").json()["frame"] == frame)

    assert move("pause").json()["playback"]["paused"]
    move("seek", t_us=4_000_000)
    reaches(100)
    move("step")
    reaches(101)
    assert served.http.get("/healthz").json()["status"] == "paused"
    assert move("stop").status_code == move("seek", t_us=-1).status_code == 400
    move("resume")
    wait_until(lambda: served.http.get("/api/latest").json()["frame"] > 101)


def test_a_seek_to_the_end_shows_the_last_frame(serve):
    source = Counting(5000)
    source.rate_hz = 25
    served = serve(source).first_result()
    served.http.post("/api/playback", json={"action": "seek", "t_us": source.duration_us})
    wait_until(lambda: served.http.get("/api/latest").json()["frame"] == 4999)


def test_repeat_plays_a_file_again(serve):
    shown = []
    served = serve(Counting(3), stages=[lambda packet: shown.append(packet.index)], speed=10)
    served.pipeline.playback.repeat = True
    wait_until(lambda: len(shown) >= 3)
    served.pipeline.playback.resume()
    wait_until(lambda: len(shown) >= 9)
    assert shown[:9] == [0, 1, 2] * 3


def test_every_layer_of_a_message_is_of_one_frame(serve):
    served = serve(camera(), stages=[find_everything])
    with open_socket(served.port) as viewer:
        frames = []
        for _ in range(8):
            header, parts = next_scene(viewer)
            frames.append(header["result"]["frame"])
            assert set(parts) == {"picture", "events", "depth", "trails"}
            for layer in ("picture", "events"):
                assert number_of(picture(parts[layer])) == frames[-1] % 256
            assert set(np.frombuffer(parts["trails"], "<f4")) == {frames[-1]}
    assert frames == sorted(set(frames))


def test_a_large_frame_is_sent_smaller():
    large = Packet("a", 0, 0, 3840, 2160, ArrayFrame(np.zeros((2160, 3840), np.uint8)))
    message = scene.Scene(0, large, None).message(frozenset(["picture"]))
    assert picture(message[message.index(b"\xff\xd8") :]).shape == (720, 1280, 3)


def test_nothing_is_encoded_unless_asked_for_and_nothing_twice(serve, encoded):
    served = serve(Counting(10), stages=[find_everything]).first_result()
    wait_until(lambda: served.http.get("/api/latest").json()["frame"] == 9)
    with open_socket(served.port) as first, open_socket(served.port) as second:
        header, parts = next_scene(first, [])
        assert header["available"] == ["picture", "events", "depth", "trails"]
        assert not parts and not encoded
        next_scene(first, ["picture"], again=True)
        next_scene(second, ["picture", "trails", "unknown"])
        assert len(encoded) == 1


def test_a_stalled_viewer_or_reader_holds_up_nobody(serve):
    def enlarge(packet):
        packet.frame = ArrayFrame(numbered(packet.index, 640, 480))
        packet.extras["padding"] = "x" * 100_000

    served = serve(camera(), stages=[enlarge]).first_result()
    with ExitStack() as clients:
        viewers = [clients.enter_context(open_socket(served.port)) for _ in range(19)]
        stalled = clients.enter_context(open_socket(served.port, max_queue=1))
        reader = clients.enter_context(socket.create_connection(("127.0.0.1", served.port)))
        reader.sendall(b"GET /api/results HTTP/1.1\r\nHost: localhost\r\n\r\n")

        def reader_has_lost_results():
            ask(stalled, again=True)
            return "result stream" in served.pipeline.stats.snapshot().drops

        wait_until(reader_has_lost_results, 200)
        for viewer in viewers:
            present = served.http.get("/api/latest").json()["frame"]
            # A scene is shared for a moment, so the first may be the one before.
            assert [next_scene(viewer)[0]["result"]["frame"] for _ in range(2)][1] >= present
        served.stop()


def test_privacy_lets_nothing_but_skeletons_out(serve, encoded):
    served = serve(camera(), stages=[find_everything], privacy=True).first_result()
    with open_socket(served.port) as viewer:
        header, parts = next_scene(viewer)
    assert not (header["available"] or parts or encoded)
    with served.http.stream("GET", "/api/results") as response:
        streamed = json.loads(next(response.iter_lines()))
    for result in (header["result"], streamed, served.http.get("/api/latest").json()):
        assert set(result) == {
            "frame",
            "t_us",
            "time",
            "run",
            "source",
            "width",
            "height",
            "people",
        }
        assert len(result["people"][0]["keypoints"]) == 17
    assert served.http.get("/api/page").json()["privacy"]


def test_no_secret_reaches_any_route_or_the_log(serve, caplog):
    caplog.set_level("DEBUG")
    token = "hush-hush-hush"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        broker = f"me:hush@127.0.0.1:{closed.getsockname()[1]}"
        secrets = {"view_token": token, "mqtt": broker, "mqtt_password": "hush"}
        served = serve(camera(), sources=["rtsp://me:hush@127.0.0.1/"], **secrets)
        assert {*secrets, "sources"} <= set(Settings.marked(Secret))
        welcome = served.http.get("/", params={"token": token})
        served.first_result()
        said = [str(welcome.headers), welcome.text]
        for path in ("/", "/healthz", "/metrics", "/api/page", "/api/status", "/api/latest"):
            answer = served.http.get(path)
            assert answer.is_success or path == "/healthz"  # which tells of the absent broker
            said.append(answer.text)
        said.append(served.http.post("/api/settings", json={"max_poses": -1}).text)
        with open_socket(served.port, query=f"?token={token}") as viewer:
            said.append(str(next_scene(viewer)))
        served.stop()
    clients = ("httpx", "httpcore", "websockets.client")
    said += [
        record.getMessage() for record in caplog.records if not record.name.startswith(clients)
    ]
    assert "hush" not in "".join(said)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(OSError, match=f"port {port}: Address already in use; see view_host"):
            Pipeline(Counting(1), poses=False, view=True, view_port=port).run()


def test_a_connection_sends_each_piece_without_waiting():
    with _listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
