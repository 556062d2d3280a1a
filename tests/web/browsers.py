"""The system's Chromium and Firefox behind one small interface, both kept off the network.

Each resolves `NAME` to loopback by itself, so a page is reached as a Pi's is: by a name, over
plain HTTP, with none of the privileges of localhost.
"""

import itertools
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.media import wait_until

NAME = "camera.test"
_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--host-resolver-rules=MAP {NAME} 127.0.0.1, MAP * ~NOTFOUND",
]
_FIREFOX_PREFERENCES = {
    "network.dns.localDomains": NAME,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.security.https_first": False,
    "dom.w3c_touch_events.enabled": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "layout.frame_rate": 20,
    "ui.primaryPointerCapabilities": 1,  # coarse, as a finger is
}
# Faults that a page would otherwise keep to itself.
_WATCH = """() => {
  window.faults = [];
  addEventListener("error", (event) => faults.push(event.message));
  addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
}"""
_KEYS = {"Enter": "\ue007", "Tab": "\ue004", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}
_KEYS |= {"Control": "\ue009", "Space": " "}


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"no {names[0]}")


class Chromium:
    """Through Playwright. Touches are the browser's own, so they also scroll."""

    scrolls_by_touch = True

    def __init__(self, page):
        self._page = page
        self._input = page.context.new_cdp_session(page)
        page.add_init_script(f"({_WATCH})()")

    @classmethod
    @contextmanager
    def launch(cls, _):
        path = _program("chromium", "chromium-browser")
        with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS)
            yield cls(browser.new_context(has_touch=True).new_page())

    def go(self, url):
        self._page.goto(url, timeout=90_000)

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def touch(self, path):
        kinds = ["touchStart", *["touchMove"] * (len(path) - 1)]
        for kind, (x, y) in zip(kinds, path, strict=True):
            points = [{"x": x, "y": y}]
            self._input.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        if len(path) > 1:  # A finger that lifts at speed flings, and the next tap only ends that.
            time.sleep(0.2)
        self._input.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def click(self, x, y):
        self._page.mouse.click(x, y)

    def press(self, keys):
        self._page.keyboard.press(keys)

    def type(self, text):
        self._page.keyboard.type(text)


class Firefox:
    """Through WebDriver BiDi. Its touches reach the page, but do not scroll it."""

    scrolls_by_touch = False

    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._call("session.new", capabilities={})
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call("script.addPreloadScript", functionDeclaration=_WATCH)

    @classmethod
    @contextmanager
    def launch(cls, profile):
        lines = (f'user_pref("{k}", {json.dumps(v)});\n' for k, v in _FIREFOX_PREFERENCES.items())
        (profile / "user.js").write_text("".join(lines))
        command = [_program("firefox-esr", "firefox"), "--headless", "--no-remote"]
        command += ["--profile", profile, "--remote-debugging-port", "0", "about:blank"]
        announcement = profile / "WebDriverBiDiServer.json"
        environment = {**os.environ, "HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"}
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: announcement.exists() and announcement.stat().st_size, 200)
                port = json.loads(announcement.read_text())["ws_port"]
                address = f"ws://127.0.0.1:{port}/session"
                with connect(address, proxy=None, open_timeout=90, max_size=None) as socket:
                    yield cls(socket)
            finally:
                process.terminate()

    def go(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self._call("browsingContext.setViewport", context=self._context, viewport=size)

    def evaluate(self, expression):
        answer = self._call(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        if answer["type"] == "exception":
            raise RuntimeError(answer["exceptionDetails"]["text"])
        return json.loads(answer["result"]["value"])

    def touch(self, path, kind="touch"):
        first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in path)
        down, up = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))
        self._act("pointer", [first, down, *rest, up], id=kind, parameters={"pointerType": kind})

    def click(self, x, y):
        self.touch([(x, y)], "mouse")

    def press(self, keys):
        self._strike([[_KEYS.get(key, key) for key in keys.split("+")]])

    def type(self, text):
        self._strike(text)

    def _strike(self, chords):
        strokes = itertools.product(chords, ("keyDown", "keyUp"))
        actions = [{"type": kind, "value": key} for chord, kind in strokes for key in chord]
        self._act("key", actions, id="keyboard")

    def _act(self, kind, actions, **source):
        source |= {"type": kind, "actions": actions}
        self._call("input.performActions", context=self._context, actions=[source])

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        answer = json.loads(self._socket.recv(120))
        if answer["type"] == "error":
            raise RuntimeError(f"{method}: {answer['message']}")
        return answer["result"]
