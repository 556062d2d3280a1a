"""Labels on a stream: right at any phase, steady, and null for what the model does not know."""

import shutil
from itertools import groupby

import numpy as np
import pytest

from kinesight.events import make_events, read_events
from kinesight.sparse import EventLabeller, Prediction, Recording, load_model
from kinesight.sparse.stream import SteadyLabel
from kinesight.sparse.training import Scores
from kinesight_drivers.events.layout import join
from tests.events.scenes import followed, hot_pixels, lamp, mixed, noise
from tests.sparse import scenes


def labels(model, events, size=(16, 16), step_us=10_000):
    results = followed(EventLabeller(model, size), events, step_us)
    return {t_us: answer and answer.label for t_us, answer in results.items()}


def test_every_settled_window_is_right_and_the_label_changes_once(trained_events):
    rng, ways = np.random.default_rng(3), ["left"] * 4 + ["right"] * 4
    stream = join([scenes.sweep(way, rng, start_us=100_000 * n) for n, way in enumerate(ways)])
    found = labels(load_model(trained_events[1]), stream)
    assert {found[t] for t in range(100_000, 400_001, 10_000)} == {"left"}
    assert {found[t] for t in range(510_000, 800_001, 10_000)} == {"right"}
    assert [label for label, _ in groupby(filter(None, found.values()))] == ["left", "right"]


def test_noise_has_no_label_even_from_the_first_releases_weights(released):
    model, area = load_model(released / "486a812/digits.safetensors"), (0, 0, 34, 34)
    streams = [noise(rate_hz, 0.5, area) for rate_hz in (0.05, 0.5, 5, 50)]
    streams += [lamp(100, 0.5, area, chance=0.1)]
    for events in streams:
        assert set(labels(model, events, (34, 34), 50_000).values()) == {None}
    events = mixed(noise(1, 0.5), hot_pixels(20, 0.5))
    assert set(labels(model, events, (320, 240), 50_000).values()) == {None}
    *_, last = labels(model, read_events(released / "486a812/digit_1.bin"), (34, 34)).values()
    assert last == "1"


def test_a_shape_of_no_class_has_no_label(trained_events):
    rng, model = np.random.default_rng(0), load_model(trained_events[1])
    x, y = rng.integers(4, 10, (2, 600))
    still_square = make_events(x, y, rng.integers(0, 2, 600), np.sort(rng.integers(0, 10**5, 600)))
    assert not model.encoding.is_noise(model.encoding.encode(Recording(still_square, (16, 16))))
    assert model.classify(Recording(still_square, (16, 16))).label is None


def test_a_class_that_is_noise_is_given_to_noise(sweeps, tmp_path):
    pytest.importorskip("torch")
    from kinesight.sparse.training import Trainer, read_dataset

    shutil.copytree(sweeps / "left", tmp_path / "left")
    (tmp_path / "empty").mkdir()
    for seed in range(12):
        np.save(tmp_path / f"empty/{seed}.npy", noise(8, 0.1, (0, 0, 16, 16), seed=seed))
    trainer = Trainer(read_dataset(tmp_path), epochs=8, batch_size=6, widths=(8, 16), threads=1)
    trainer.fit().save(tmp_path / "m.safetensors")
    found = labels(load_model(tmp_path / "m.safetensors"), noise(8, 0.5, (0, 0, 16, 16), seed=99))
    assert {label for t_us, label in found.items() if t_us >= 150_000} == {"empty"}


def test_a_label_outlasts_a_stray_answer_and_doubt_gives_none(trained_events):
    def run(chances_of_left, **options):
        steady = SteadyLabel(load_model(trained_events[1]), **options)
        answers = [Prediction("any", 1, np.float32([p, 1 - p])) for p in chances_of_left]
        return "".join((steady(each, 10_000) or "--")[0][0] for each in answers)

    assert run([1] * 8 + [0] + [1] * 2, steady_ms=40) == "---llllllll"
    assert run([0.55, 0.65, 0.55, 0.45, 0.35], steady_ms=0) == "-ll-r"
    assert run([0.55, 0.45], steady_ms=0, threshold=0) == "lr"


def test_no_answer_counts_as_wrong():
    scores = Scores(2)
    scores.add([0, 0, 1, 1, -100], [0, -1, 1, 1, -1])
    shares = dict.fromkeys(("accuracy", "mean_accuracy", "mean_iou"), 0.75)
    assert scores.summary() == {"count": 4, **shares, "null_share": 0.25}
