"""The EV74 driver's life cycle, and the choice of a driver."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from kinesight import frontend
from kinesight.frontend import ContractError, PointFlow, grider_fast, open_driver, track_klt
from kinesight_drivers.frontend.ev74 import MAX_OPEN_RUNS
from tests.drivers.frontend import standin
from tests.frontend.scenes import disparity_frame, shifted, texture

IMAGE = texture()[None]
SEEDS = np.int32([[(50, 50)]])


@pytest.fixture
def device(monkeypatch):
    return standin.install(monkeypatch)


def closed(device):
    return [run.closed for run in device.runs]


def test_a_graph_is_built_once_and_closed_with_the_driver(device):
    with open_driver("ev74") as driver:
        for _ in range(3):
            grider_fast(IMAGE, driver=driver)
        assert (closed(device), device.calls) == ([False], 3)
    assert closed(device) == [True]


def test_the_least_recently_used_graph_makes_room(device):
    driver = open_driver("ev74")
    for threshold in [*range(MAX_OPEN_RUNS), 0, 99]:
        grider_fast(IMAGE, driver=driver, threshold=threshold)
    assert [run.options.threshold for run in device.runs if run.closed] == [1]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (standin.NeatError("timeout"), RuntimeError),
        (KeyboardInterrupt("timeout"), KeyboardInterrupt),
    ],
)
def test_a_failed_run_is_closed_and_the_next_call_builds_anew(device, failure, raised):
    driver = open_driver("ev74")
    device.failure = failure
    with pytest.raises(raised, match="timeout"):
        grider_fast(IMAGE, driver=driver)
    device.failure = None
    grider_fast(IMAGE, driver=driver)
    assert closed(device) == [True, False]


@pytest.mark.parametrize("tamper", [lambda x: x[:1], lambda x: x[::-1]])
def test_outputs_that_break_the_contract_are_an_error(device, tamper):
    device.tamper = tamper
    with pytest.raises(RuntimeError, match="track_klt failed on the EV74: it returned"):
        track_klt(IMAGE, IMAGE, SEEDS, driver=open_driver("ev74"))
    assert closed(device) == [True]


def test_bad_input_and_depth_never_reach_the_device(device):
    driver = open_driver("ev74")
    with pytest.raises(ContractError):
        grider_fast(IMAGE.astype(np.int8), driver=driver)
    assert frontend.metoak_depth(*disparity_frame().values(), driver=driver)[1].any()
    assert not device.runs


@pytest.mark.parametrize(
    "option",
    [
        {"publish_error": True},
        {"error_threshold": 9.0},
        {"min_eig_threshold": 0.1},
        {"require_convergence": True},
    ],
)
def test_an_older_pyneat_refuses_what_it_lacks(monkeypatch, caplog, option):
    standin.install(monkeypatch, old=True)
    driver = open_driver("ev74")
    assert "ignores the grid" in caplog.text
    assert track_klt(IMAGE, IMAGE, SEEDS, driver=driver)[1].all()
    with pytest.raises(ContractError, match=f"too old for {next(iter(option))}"):
        track_klt(IMAGE, IMAGE, SEEDS, driver=driver, **option)


def test_auto_passes_over_an_older_pyneat(monkeypatch):
    standin.install(monkeypatch, old=True)
    assert open_driver("auto").name == "software"


@pytest.mark.parametrize(
    ("module", "cause"), [(None, "needs pyneat"), (SimpleNamespace(Genome=0), "unrelated library")]
)
def test_without_the_library_auto_falls_back_and_ev74_fails(monkeypatch, module, cause):
    monkeypatch.setitem(sys.modules, "pyneat", module)
    assert open_driver("auto").name == "software"
    with pytest.raises(RuntimeError, match=cause):
        open_driver("ev74")


def test_auto_falls_back_when_the_library_has_no_device(device, caplog):
    device.missing = True
    assert open_driver("auto").name == "software"
    assert "neatprocesscvu" in caplog.text


def test_auto_takes_the_device_until_it_fails(device, caplog):
    driver = open_driver("auto")
    expected = grider_fast(IMAGE, driver=driver)
    assert driver.name == "ev74"
    device.failure = standin.NeatError("dispatcher died")
    np.testing.assert_array_equal(grider_fast(IMAGE, driver=driver), expected)
    assert driver.name == "software"
    assert "dispatcher died" in caplog.text
    assert all(closed(device))


def test_an_unknown_driver_is_refused():
    with pytest.raises(ValueError, match="use auto, software or ev74"):
        grider_fast(IMAGE, driver="gpu")


def test_point_flow_shares_one_graph_between_counts_and_agrees_with_software(device):
    on_device, in_software = PointFlow(open_driver("ev74")), PointFlow("software")
    frames = [on_device.prepare(each) for each in (IMAGE[0], shifted(IMAGE[0], 1.5, 2))]
    for count in (0, 1, 30, 64):
        points = np.random.default_rng(count).uniform(-5, 125, (count, 2))
        (moved, ok), expected = on_device.track(*frames, points), in_software.track(*frames, points)
        np.testing.assert_array_equal(ok, expected[1])
        np.testing.assert_allclose(moved[ok], expected[0][ok], atol=0.15)
    assert len(device.runs) == 1
