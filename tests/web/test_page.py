"""The page in a real browser."""

import csv
import re
import tomllib
from pathlib import Path

import pytest

from tests.media import Counting, person, read_jsonl, wait_until
from tests.web.chromium import CHROMIUM, launch
from tests.web.viewer import find_everything

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
expect.set_options(timeout=90_000)
MARKUP = "<img src=x onerror=alert(1)>"
# The eight stripes in the upper half of a numbered picture, as the canvas shows them.
SHOWN_NUMBER = """canvas => {
  const width = Math.min(canvas.width, canvas.height * 1.5), left = (canvas.width - width) / 2;
  const y = canvas.height / 2 - width / 4;
  const row = canvas.getContext("2d").getImageData(0, y, canvas.width, 1);
  const green = (bit) => row.data[4 * Math.round(left + (bit + 0.5) * width / 8) + 1];
  const number = [...Array(8).keys()].reduce((sum, bit) => sum + ((green(bit) > 127) << bit), 0);
  return [number, +canvas.dataset.frame];
}"""


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_api.sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def visit(browser):
    """Opens a page, which must raise no error and ask for nothing from elsewhere."""
    contexts, faults = [], []

    def open_page(url, **options):
        contexts.append(
            browser.new_context(**{"viewport": {"width": 900, "height": 600}, **options})
        )
        page = contexts[-1].new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security Policy" in m.text and faults.append(m.text))
        page.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


def frames_advance(page):
    canvas = page.locator("canvas[data-frame]")
    for _ in range(3):
        expect(canvas).not_to_have_attribute("data-frame", canvas.get_attribute("data-frame"))


def test_frames_advance_in_step_and_a_file_pauses_steps_and_seeks(serve, visit):
    page = visit(serve(Counting(50_000)).url)
    canvas = page.locator("canvas")
    frames_advance(page)
    drawn, frame = canvas.evaluate(SHOWN_NUMBER)
    assert drawn == frame % 256
    expect(page.locator("#stages")).to_contain_text("view")

    page.keyboard.press("Space")
    expect(page.locator("#state")).to_have_text("Paused")
    page.locator("#seek").fill("1600000000")
    expect(canvas).to_have_attribute("data-frame", "40000")
    page.get_by_label("Next frame").click()
    expect(canvas).to_have_attribute("data-frame", "40001")
    assert canvas.evaluate(SHOWN_NUMBER) == [40_001 % 256, 40_001]
    expect(page.locator("#clock")).to_have_text("26:40.0 / 33:20.0")
    page.get_by_label("Play", exact=True).click()
    frames_advance(page)


def test_a_slider_changes_the_number_of_people_and_can_be_copied(serve, visit, mirror):
    served = serve(mirror / "test_couple.jpg", poses=True, size="321x241")
    page = visit(served.url, permissions=["clipboard-read"])
    people = page.locator("#people")
    expect(people).to_have_text("2")
    page.locator("#setting-max_poses").fill("1")
    expect(people).to_have_text("1")
    page.locator("#setting-score_threshold").fill("1")
    expect(people).to_have_text("0")

    def picture():
        return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")

    plain = picture()
    page.get_by_role("button", name="Heatmap").click()
    wait_until(lambda: picture() != plain)

    expect(page.locator("#toml")).to_contain_text("score_threshold = 1.0")
    page.get_by_role("button", name="Copy as TOML").click()
    copied = tomllib.loads(page.evaluate("navigator.clipboard.readText()"))
    assert (copied["max_poses"], copied["score_threshold"]) == (1, 1)

    page.get_by_label("Max poses, exactly").fill("-4")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("max_poses = -4")


def test_the_token_is_enforced_and_the_page_reconnects(serve, visit):
    options = {"view_token": "open-sesame-123"}
    served = serve(Counting(10**6, pause_s=0.04), **options)
    page = visit(served.url)
    for token in ("wrong", options["view_token"]):
        assert page.locator("canvas").count() == 0
        assert page.get_by_text("That is not the token").is_visible() == (token != "wrong")
        assert page.request.get(f"{served.url}/api/latest").status == 401
        page.locator("#token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")
    frames_advance(page)
    assert page.url == f"{served.url}/"

    served.stop()
    expect(page.locator("#state")).to_have_text("Reconnecting")
    again = serve(Counting(10**6, pause_s=0.04), view_port=served.port, **options)
    frames_advance(page)
    expect(page.locator("#notice")).to_be_hidden()
    again.stop()
    serve(Counting(10), view_port=served.port, view_token="another-token-456")
    expect(page.locator("#token")).to_be_visible()


def test_on_a_phone_a_zone_is_drawn_and_names_stay_text(serve, visit):
    def rename(packet):
        packet.source = MARKUP * 5

    served = serve(Counting(10**6, pause_s=0.04), stages=[find_everything, rename])
    page = visit(served.url, viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    for layer in ("Picture", "Events", "Trails", "Depth"):
        expect(page.get_by_role("button", name=layer)).to_be_visible()
    page.get_by_role("button", name="Draw a zone").tap()
    for x, y in ((3, 120), (180, 120), (180, 237)):
        page.locator("canvas").tap(position={"x": x, "y": y})
    page.get_by_label("Name of the zone").fill(MARKUP)
    page.get_by_role("button", name="Save").tap()
    expect(page.locator("#zones .name span")).to_have_text(MARKUP)
    assert served.pipeline.settings.zones == {MARKUP: ((0, 0.5), (0.5, 0.5), (0.5, 1))}
    expect(page.locator("#source")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_label(f"Remove {MARKUP}").tap()
    wait_until(lambda: not served.pipeline.settings.zones)


def test_the_manuals_analytic_reaches_every_output(serve, visit, broker, tmp_path):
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
    served = serve(Walking(5), plugins=[tmp_path / "speed.py"], out=out, **options)
    expect(visit(served.url).locator("#readings li")).to_have_text(["speed, person 750 px/s"])
    assert 'kinesight_person_speed{person="7"} 50.0' in served.http.get("/metrics").text
    wait_until(lambda: heard.last.get("kinesight/hall/people/speed") == '{"7":50.0}')
    assert "homeassistant/sensor/kinesight_hall/person_speed/config" in heard.last
    served.stop()
    assert read_jsonl(out[0])[-1]["people"][0]["speed"] == 50
    assert list(csv.DictReader(out[1].read_text().splitlines()))[-1]["speed"] == "50.0"
