"""What a person does with the page, in either browser. Elements are named by CSS selectors."""

import json
import time

import numpy as np

PATIENCE_S = 60


def labelled(label):
    return f"[aria-label={json.dumps(label, ensure_ascii=False)}]"


def eventually(read, wanted):
    """Wait until `read()` gives `wanted`, or something that `wanted` accepts."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            value = read()
        except Exception as error:  # The page may be between two loads.
            value = error
        else:
            if wanted(value) if callable(wanted) else value == wanted:
                return value
        assert time.monotonic() < deadline, f"still {value!r:.300}, and not {wanted!r}"
        time.sleep(0.1)


class Visitor:
    def __init__(self, browser):
        self.browser = browser
        self.link = None

    def each(self, selector, expression="e.innerText"):
        """An expression of `e`, for each element that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        seen = f"{found}.filter((e) => e.checkVisibility({{visibilityProperty: true}}))"
        return self.browser.evaluate(f"{seen}.map((e) => {expression})")

    def one(self, selector, expression="e.innerText"):
        return eventually(lambda: self.each(selector, expression), lambda all_: len(all_) == 1)[0]

    def sees(self, selector, *texts, by="e.innerText"):
        """Wait for exactly these elements; with no `texts`, for none."""
        eventually(lambda: self.each(selector, by), list(texts))

    def reads(self, selector, words):
        eventually(lambda: "".join(self.each(selector)), lambda text: words in text)

    def frame(self):
        return int(self.one("canvas[data-frame]", "e.dataset.frame"))

    def reaches(self, frame):
        eventually(self.frame, frame)

    def box(self, selector):
        return self.one(selector, "e.getBoundingClientRect().toJSON()")

    def point(self, selector, x=0.5, y=0.5):
        """A place on an element, once it is scrolled to where nothing covers it."""
        centre = "(({x, y, width, height}) => [x + width / 2, y + height / 2])"
        at_centre = f"document.elementFromPoint(...{centre}(e.getBoundingClientRect()))"
        reach = f"e.contains({at_centre}) || e.scrollIntoView({{block: 'end', inline: 'center'}})"
        box = self.one(selector, f"({reach}, e.getBoundingClientRect().toJSON())")
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def tap(self, selector, *place):
        self.browser.touch([self.point(selector, *place)])

    def click(self, selector, *place):
        self.browser.click(*self.point(selector, *place))

    def swipe(self, selector, right, down, *place):
        start = np.array(self.point(selector, *place))
        self.browser.touch(np.linspace(start, np.add(start, (right, down)), 6).tolist())

    def fill(self, selector, text):
        self.click(selector)
        self.browser.press("Control+a")
        self.browser.type(text)

    def unfold(self, selector):
        self.tap(f"details:has({selector}) > summary")
        self.one(selector)

    def is_on_screen(self, selector):
        box, (width, height) = (
            self.box(selector),
            self.browser.evaluate("[innerWidth, innerHeight]"),
        )
        return min(box["x"], box["y"]) >= 0 and box["right"] <= width and box["bottom"] <= height

    def overflows(self):
        root = "document.documentElement"
        return self.browser.evaluate(f"{root}.scrollWidth > {root}.clientWidth")
