"""The page in Chromium and Firefox: by touch, by a name, over a slow link and with a token."""

import csv
import re
import tomllib
from datetime import date, datetime, time, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest

from kinesight import Pipeline
from kinesight.core.fields import Field
from kinesight.core.packet import Detection, Packet
from kinesight.core.parts import Stage
from kinesight_drivers.inference.network import Tensor
from tests.media import Counting, numbered, person, read_jsonl, wait_until
from tests.runtime.test_playback import two_people
from tests.service.running import Running
from tests.stages.puppet import HEIGHT, ON_FRONT, STAND, WIDTH, act, seen
from tests.web.browsers import NAME, Chromium, Firefox
from tests.web.slow_link import SlowLink
from tests.web.viewer import find_everything
from tests.web.visitor import Visitor, eventually, labelled

TOKEN = "open-sesame-123"
BY_NAME = {"view_names": [NAME], "view_token": TOKEN}
SMALL_PHONE, PHONE, DESKTOP = (320, 568), (390, 844), (1000, 640)
ROOM, CORNER = "0,0 1,0 1,1 0,1", "0,0 0.2,0 0,0.2"
MARKUP = "<img src=x onerror=alert(1)>"
# The eight stripes in the upper half of a numbered picture, as the canvas shows them.
SHOWN_NUMBER = """{
  const width = Math.min(e.width, e.height * 1.5), left = (e.width - width) / 2;
  const row = e.getContext("2d").getImageData(0, e.height / 2 - width / 4, e.width, 1);
  const green = (bit) => row.data[4 * Math.round(left + (bit + 0.5) * width / 8) + 1];
  const number = [...Array(8).keys()].reduce((sum, bit) => sum + ((green(bit) > 127) << bit), 0);
  return [number, +e.dataset.frame];
}"""
# The height at which each label has been drawn since this was first evaluated.
LABEL_ROWS = """window.rows ??= (() => {
  CanvasRenderingContext2D.prototype.fillText = (text, x, y) => (rows[text] = y);
  return {};
})()"""


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def browser(request, tmp_path_factory):
    with request.param.launch(tmp_path_factory.mktemp("profile")) as launched:
        yield launched


@pytest.fixture
def visit(browser, serve):
    """Opens a server's page, which must raise no error."""
    you = Visitor(browser)

    def open_page(port, size=PHONE, token=TOKEN):
        you.link = SlowLink(port, delay_s=0.02)
        browser.resize(*size)
        browser.go(f"http://{NAME}:{you.link.port}/?token={token}")
        return you

    yield open_page
    faults = browser.evaluate("faults")
    browser.go("about:blank")
    you.link.close()
    assert not faults


@pytest.fixture
def start(serve, visit):
    """Runs a source, and returns the pipeline and a visitor who has its first frame."""

    def start_and_visit(*sources, size=PHONE, **options):
        served = serve(*sources, **BY_NAME, **options)
        served.http.headers["authorization"] = f"Bearer {TOKEN}"
        you = visit(served.port, size)
        you.frame()
        return served, you

    return start_and_visit


class Room(Counting):
    """A slow camera. Somebody stands at `x`, unless that is None."""

    x = 20

    def __init__(self):
        super().__init__(10**6, pause_s=0.15)

    def packets(self, start_us=0):
        for packet in super().packets(start_us):
            packet.t_us *= 10
            packet.people = [] if self.x is None else [person(1, x=self.x)]
            yield packet


def draw(you, table, corners, name):
    you.tap(f"#new-{table}")
    for corner in corners:
        you.tap("#handles", *corner)
    you.fill("#shape-name", name)


def save(you):
    you.tap("#shape-save")
    you.sees("#editor")


def near(corners):
    return [pytest.approx(corner, abs=0.012) for corner in corners]


def test_a_home_is_set_up_on_a_small_phone(start):
    served, you = start(Room(), size=SMALL_PHONE)
    pipeline, name = served.pipeline, "Café\u00a01\u3000🛋"
    you.sees("#groups details")  # Neither the network nor any zone has run.

    draw(you, "zones", [(0.01, 0.3), (0.6, 0.3), (0.01, 0.99), (0.6, 0.99)], name)
    assert you.is_on_screen("#shape-name") and you.is_on_screen("#shape-save")
    you.tap("#shape-save")
    you.reads("#shape-error", "crosses itself")
    for _ in range(2):
        you.tap("#shape-undo")
    for corner in (0.6, 0.99), (0.01, 0.99):
        you.tap("#handles", *corner)
    save(you)
    assert list(pipeline.settings.zones[name]) == near([(0, 0.3), (0.6, 0.3), (0.6, 1), (0, 1)])
    you.reads("#shapes .occupied", "1 entered")

    # A new name and new corners at once keep the total, though nobody is there to enter again.
    served.pipeline.source.x = None
    you.sees("#shapes .occupied")
    you.tap(labelled(f"Edit {name}"))
    you.swipe(labelled("Corner 2"), you.box("#handles")["width"] / 4, 0)
    you.tap("#handles", 0.3, 0.15)
    you.tap(labelled("Corner 5"))
    you.tap("#shape-remove")
    you.tap("#shape-rest")
    assert "Leave out the floor" in you.one("#shape-hint", "e.textContent")
    you.fill("#shape-name", MARKUP)
    save(you)
    corners = near([(0, 0.3), (0.3, 0.15), (0.85, 0.3), (0.6, 1)])
    assert list(pipeline.settings.zones[MARKUP]) == corners
    assert pipeline.settings.rest_zones == (MARKUP,)
    you.sees("#shapes .text", f"{MARKUP}\n\nRest zone · 1 entered")

    draw(you, "lines", [(0.25, 0.5), (0.75, 0.5), (0.5, 0.8)], "door")
    you.tap("#shape-flip")
    save(you)
    assert list(pipeline.settings.lines["door"]) == near([(0.75, 0.5), (0.25, 0.5)])
    draw(you, "ignore", [(0.7, 0.2), (0.9, 0.2), (0.9, 0.6)], "constructor")
    save(you)
    assert list(pipeline.settings.ignore) == ["constructor"]
    assert not you.overflows() and len(you.each("img")) == 1


def test_no_change_of_a_shape_undoes_another(start):
    served, you = start(Room(), zones=dict.fromkeys("abcd", CORNER), rest_zones=["a"])

    def zones():
        return "".join(sorted(served.pipeline.settings.zones))

    place = you.point(labelled("Delete a"))
    you.browser.touch([place])
    eventually(zones, "bcd")
    you.sees("#shapes .deleted s", "a")
    you.browser.touch([place])
    you.link.delay_s = 0.4
    for name in "bc":
        you.tap(labelled(f"Delete {name}"))
    you.tap(labelled("Undo deleting a"))
    eventually(zones, "ad")
    you.sees("#shapes .deleted s", "b", "c")
    assert served.pipeline.settings.rest_zones == ("a",)

    you.link.cut()
    you.sees("#state", "Reconnecting")
    assert you.one("#people", "getComputedStyle(e).opacity") != "1"
    you.tap(labelled("Delete d"))
    you.reads("#toast", "“d” was not deleted")
    draw(you, "zones", [(0.2, 0.2), (0.8, 0.2), (0.5, 0.8)], "e")
    you.tap("#shape-save")
    you.sees("#shape-error", "Not saved. Kinesight is not answering.")
    other = {"action": "add", "table": "zones", "name": "f", "corners": [[0, 0], [1, 0], [1, 1]]}
    served.http.post("/api/shapes", json=other).raise_for_status()
    you.link.delay_s = 0.02
    you.link.mend()
    save(you)
    assert zones() == "adef"

    you.tap(labelled("Edit f"))
    you.tap("#handles", 0.3, 0.8)
    served.http.post("/api/shapes", json={**other, "action": "delete"}).raise_for_status()
    you.sees("body", "ade", by="[...e.querySelectorAll('bdi')].map((b) => b.textContent).join('')")
    you.tap("#shape-save")
    you.reads("#shape-error", "has been deleted or renamed. Save again")
    save(you)
    assert len(served.pipeline.settings.zones["f"]) == 4
    you.sees("#people", "1", by="getComputedStyle(e).opacity")


def test_a_slider_ignores_a_scroll_and_resets_and_a_typed_value_is_copied(start):
    source = Counting(12)
    served, you = start(source, poses=True, detector=two_people, zones={"room": ROOM}, speed=10)
    you.reaches(11)
    slider, pipeline = ".slider:has(#setting-score_threshold)", served.pipeline
    you.unfold("#setting-score_threshold")
    assert not you.each("#setting-max_features") and not you.each("#layer-trails")

    you.point(slider)
    scrolled = you.browser.evaluate("scrollY")
    you.tap(slider, 0.87, 0.5)
    you.swipe(slider, 4, -100, 0.87, 0.5)
    if you.browser.scrolls_by_touch:
        eventually(lambda: you.browser.evaluate("scrollY"), lambda now: now > scrolled)
    assert you.one("#setting-score_threshold", "e.value") == "0.3"
    assert pipeline.settings.score_threshold == 0.3

    you.swipe(slider, 240, 0, 0.2, 0.5)
    you.sees("#people", "0")
    you.tap(labelled("Reset Score threshold to 0.3"))
    eventually(lambda: pipeline.settings.score_threshold, 0.3)
    you.sees("#people", "1")
    you.sees("#shapes .badge", "1")

    you.fill(labelled("Max poses, exactly"), "-4")
    you.browser.press("Enter")
    you.reads("#toast", "greater than or equal to 1")
    you.unfold("#copy")
    you.link.delay_s = 0.4
    you.fill(labelled("Score threshold, exactly"), "0.123")
    you.click("#copy")
    assert you.browser.evaluate("[isSecureContext, 'clipboard' in navigator]") == [False, False]
    you.browser.evaluate("document.body.appendChild(document.createElement('textarea')).focus()")
    you.browser.press("Control+v")
    copied = tomllib.loads(eventually(lambda: you.one("textarea", "e.value"), bool))
    assert (copied["score_threshold"], copied["zones"]) == (0.123, {"room": ROOM})


def test_files_are_stepped_sought_and_chosen_whatever_has_the_focus(start, tmp_path, caplog):
    for name in ("a.png", "c.png"):
        cv2.imwrite(str(tmp_path / name), numbered(1))
    (tmp_path / "b.png").write_text("not a picture")
    video = Counting(250)
    video.duration_us += 2_000_000  # as when the sound goes on
    served, you = start(video, tmp_path, size=DESKTOP, speed=0.1)
    you.reaches(lambda frame: frame > 0)
    drawn, frame = you.one("canvas", SHOWN_NUMBER)
    assert drawn == frame

    you.click("#layer-picture")
    you.click("#layer-picture")
    you.browser.press("Space")
    you.sees("#state", "Paused")
    you.tap(".slider:has(#seek)", 0.999, 0.5)
    you.sees("#frame", "250 of 250")
    you.click("#back")
    you.reaches(248)
    for key in ("ArrowLeft", "ArrowLeft"):
        you.browser.press(key)
    you.reaches(246)
    you.browser.press("ArrowRight")
    you.sees("#place span", "0:09.9 / 0:12.0", "248 of 250")
    assert you.one("canvas", SHOWN_NUMBER) == [247, 247]

    for _ in range(4):
        you.browser.press("ArrowRight")
    you.sees("#frame", "3 of 3")
    you.reads("#problems", "b.png")
    you.click("#back")
    you.sees("#frame", "1 of 3")
    you.one("#sources", "(e.selectedIndex = 0, e.dispatchEvent(new Event('change')))")
    you.sees("#frame", "1 of 250")
    you.browser.press("Space")
    you.reaches(lambda frame: frame > 0)
    assert served.pipeline.playback.source_number == 0
    served.stop()
    assert "b.png" in str(served.errors.pop())
    caplog.clear()


def test_each_layer_draws_and_the_heatmap_hides_nothing(start):
    def glow(packet):
        poses = two_people(None)
        poses.logits = Tensor(np.full((4, 6, 17), 255, np.uint8), 0.1, 0)
        packet.detection = Detection(poses, packet.frame, packet.index, packet.t_us)
        packet.event_picture = lambda: numbered(0)
        packet.features.trails[:] = 50
        packet.t_us += 80_000  # as a window of events ends after the last event

    _, you = start(Counting(86), size=DESKTOP, stages=[find_everything, glow], start=3.4)
    you.sees("#clock", "0:03.4 / 0:03.4")
    for layer in ("depth", "depth", "events", "trails", "skeletons", "boxes", "ids", "heatmap"):
        before = you.one("canvas", "e.toDataURL()")
        you.click(f"#layer-{layer}")
        eventually(lambda: you.one("canvas", "e.toDataURL()"), before.__ne__)
    assert you.one("canvas", SHOWN_NUMBER) == [85, 85]


class Findings(Stage):
    fields = (Field("open_alerts", safe=True), Field("movers", safe=True))
    open_alerts = ({"event": "fall", "id": 1, "for_s": 125},)

    def __call__(self, packet):
        movers = [{"id": 5, "box": [21, 10, 16, 32], "velocity": [0, 0]}] * len(packet.people)
        packet.extras.update(open_alerts=self.open_alerts, movers=movers)


def test_under_privacy_footprints_remain_and_an_alert_stays_in_sight(start):
    room, alerting = Room(), Findings()
    _, you = start(room, size=SMALL_PHONE, privacy=True, stages=[alerting])
    rows = eventually(lambda: you.browser.evaluate(LABEL_ROWS), lambda found: len(found) == 2)
    assert abs(rows["#1"] - rows["motion #5"]) >= 15
    you.sees("#alerts :is(strong, .since)", "Person 1 has fallen", "for 2 min")
    assert not you.overflows() and you.is_on_screen("#sign-out")
    you.point("details:has(#copy)")
    assert you.is_on_screen("#alerts") and you.is_on_screen("canvas")

    you.tap("#new-zones")
    assert "around your footprints" in you.one("#shape-hint", "e.textContent")
    you.tap("#shape-rest")
    hint = you.one("#shape-hint", "e.textContent")
    assert "around your skeleton" in hint and "footprints" not in hint
    you.tap("#shape-cancel")

    hide = "Object.defineProperty(document, 'hidden', {value: true, configurable: true})"
    you.browser.evaluate(f"void ({hide}, window.frameAsked = requestAnimationFrame)")
    you.browser.evaluate("void (requestAnimationFrame = (then) => (window.held = then))")
    eventually(lambda: you.browser.evaluate("Boolean(window.held)"), True)
    assert you.browser.evaluate("document.title") == "⚠ Kinesight"
    room.x, alerting.open_alerts = None, ()
    eventually(lambda: you.browser.evaluate("document.title"), "Kinesight")
    you.browser.evaluate(
        "void (delete document.hidden, requestAnimationFrame = frameAsked, held())"
    )
    you.sees("#alerts p")
    you.sees("#people", "0")
    green = "e.getContext('2d').getImageData(e.width * {} / 96, e.height * 42 / 64, 1, 1).data[1]"
    eventually(lambda: you.one("canvas", green.format(28)), lambda level: level > 80)
    assert you.one("canvas", green.format(72)) < 60


def test_the_timeline_shows_a_day_by_hour_and_plays_a_clip(start, tmp_path):
    class Passing(Counting):
        rate_hz = 25

        def packets(self, start_us=0):
            for packet in super().packets(start_us):
                packet.people = [person(1)] if 5 <= packet.index < 20 else []
                packet.people += [person(2, x=70)] if packet.index >= 55 else []
                yield packet

    yesterday = datetime.combine(date.today() - timedelta(1), time(9, 59, 58))
    options = {"history": tmp_path / "history.db", "clip_dir": tmp_path, "clip_after_s": 0.2}
    options |= {"filmed_at": yesterday, "zones": {MARKUP: ROOM}, "speed": 10}
    served, you = start(Passing(90), **options)
    you.sees("#timeline-note", "Nothing has happened yet today.")

    def clips():
        return [bool(each["clip"]) for each in served.http.get("/api/history").json()["events"]]

    def totals():
        table = served.http.get("/" + you.one("#totals-csv", "e.getAttribute('href')")).text
        return [line.split(",")[-2:] for line in table.splitlines()[1:]]

    eventually(clips, [True] * 3)
    you.tap("#day-before")
    you.sees("#events .name", f"Entered {MARKUP}", f"Left {MARKUP}", f"Entered {MARKUP}")
    you.sees("#day, #kinds strong", "Yesterday", "2")
    assert totals() == [["enter", "2"], ["leave", "1"]]
    you.sees("#chart :enabled", "9 AM: 1 visit", "10 AM: 1 visit", by=r"e.title.replace(/\s/, ' ')")
    bar, chart = you.box("#chart :nth-child(10) span"), you.box("#chart")
    assert bar["bottom"] == pytest.approx(chart["bottom"], abs=2)
    you.tap("#chart > :nth-child(11)")
    you.sees("#events time", "10:00:00", by="e.innerText.slice(0, 8)")
    assert totals() == [["enter", "1"]]
    you.point("#events img")
    you.sees("#events img", True, by="e.naturalWidth > 0")
    you.tap("#events button")
    you.sees("#clip video", 96, by="e.videoWidth")
    you.tap(labelled("Close"))
    you.sees("#clip")


def test_the_token_is_asked_for_never_shown_and_forgotten(serve, visit):
    served = serve(Room(), **BY_NAME)
    you = visit(served.port, token="mistyped")
    you.reads("form", "That is not the token")
    for token in ("mistyped again", TOKEN):
        you.sees("body", "", by="location.search")
        you.sees("canvas")
        you.fill("#token", token)
        you.browser.press("Enter")
        if token != TOKEN:
            you.sees("#token", len(token), by="e.selectionEnd - e.selectionStart")
    you.reaches(lambda frame: frame > 0)
    you.sees("body", "", by="location.search")

    served.stop()
    you.sees("#state", "Reconnecting")
    serve(Room(), view_port=served.port, **BY_NAME)
    you.sees("#state", "Live")
    you.sees("#notice")
    you.tap("#sign-out")
    you.one("#token")
    assert you.browser.evaluate("fetch('api/status').then((answer) => answer.status)") == 401


def test_the_overview_shows_every_camera_and_a_zone_outlasts_a_reload(visit, tmp_path, caplog):
    class Falling(Counting):
        def packets(self, start_us=0):
            for index, pose in enumerate(
                act(STAND, 1, STAND, 1, ON_FRONT, 200, ON_FRONT, rate_hz=6)
            ):
                yield Packet("fall", index, index * 10**6 // 6, WIDTH, HEIGHT, people=[seen(pose)])

    fall = str(tmp_path / "fall.mcap")
    Pipeline(Falling(0), poses=False, privacy=True, out=fall).run()
    cameras = {"front door": {"sources": [fall], "falls": True}, "shed": {"sources": ["gone.mp4"]}}
    with Running(tmp_path, cameras=cameras, history_days=0, **BY_NAME) as service:
        you = visit(service.supervisor.serving.server.port, SMALL_PHONE)
        you.sees(".tile :is(h2, .state)", "front door", "Live", "shed", "Offline")
        you.reads(".tile .notice", "gone.mp4")
        you.reads("#alerts", "front door: Person 1 ")
        assert not you.overflows()
        you.tap(".tile:has(canvas[data-frame])")
        you.sees("#title", "front door")
        you.sees("#groups summary", "Falls")
        eventually(lambda: "".join(you.browser.evaluate(LABEL_ROWS)), "#1 · lying")
        draw(you, "zones", [(0.2, 0.2), (0.8, 0.2), (0.5, 0.8)], "step")
        save(you)
        cameras["front door"]["flip"] = True
        service.reload(cameras=cameras, history_days=0, **BY_NAME)
        assert list(service.run("front door").settings.zones) == ["step"]
        then = you.frame()
        you.reaches(lambda frame: frame != then)
        assert not you.overflows()
        you.tap("#all-cameras")
        you.sees(".tile h2", "front door", "shed")

        you.tap("#alerts button")
        you.tap("#end-alert button:not(.primary)")
        you.sees("#end-alert")
        you.tap("#alerts button")
        assert you.is_on_screen("#end-alert")
        you.tap("#end-alert .primary")
        you.sees("#alerts p")
    caplog.clear()  # of the missing file


@pytest.mark.parametrize("browser", [Chromium], indirect=True)
def test_the_manuals_analytic_reaches_every_output(start, broker, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/library.md").read_text()
    (recipe,) = re.findall(r"cat > speed.py <<'END'\n(.*?)\nEND", manual, re.DOTALL)
    (tmp_path / "speed.py").write_text(recipe)

    class Walking(Counting):
        def packets(self, start_us=0):
            for packet in super().packets(start_us):
                packet.people = [person(7, x=2 * packet.index)]
                yield packet

    broker.start()
    heard, out = broker.listen(), [tmp_path / "a.jsonl", tmp_path / "a.csv"]
    options = {"mqtt": f"127.0.0.1:{broker.port}", "mqtt_name": "hall", "privacy": True}
    served, you = start(Walking(5), plugins=[tmp_path / "speed.py"], out=out, **options)
    you.sees("#readings span", "speed, person 7", "50 px/s")
    assert 'kinesight_person_speed{person="7"} 50.0' in served.http.get("/metrics").text
    wait_until(lambda: heard.last.get("kinesight/hall/people/speed") == '{"7":50.0}')
    assert "homeassistant/sensor/kinesight_hall/person_speed/config" in heard.last
    served.stop()
    assert read_jsonl(out[0])[-1]["people"][0]["speed"] == 50
    assert list(csv.DictReader(out[1].read_text().splitlines()))[-1]["speed"] == "50.0"
