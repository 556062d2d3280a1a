"""Fixtures for every test: reference data, a private cache, and seeded property tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.reference import DATA, MIRROR, RELEASED

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Tests share one cache of rewritten models, and keep out of the user's own.
os.environ["KINESIGHT_CACHE"] = str(Path(__file__).parents[1] / ".test_cache")
os.environ["KINESIGHT_MIRROR"] = str(MIRROR)


def pytest_addoption(parser):
    parser.addoption(
        "--frontend",
        default="software",
        choices=["software", "ev74"],
        help="the driver that the front end's contract tests run on",
    )
    parser.addoption(
        "--no-skips", action="store_true", help="fail tests that skip, unless they need hardware"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _forbid_skip((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _forbid_skip((yield), collector)


def _forbid_skip(report, node):
    may_skip = node.get_closest_marker("hardware") or not node.config.getoption("no_skips")
    if report.skipped and not may_skip:
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of real inputs with ground truth."""
    if not DATA.is_dir():
        pytest.skip("no reference data: set KINESIGHT_DATA")
    return DATA


@pytest.fixture(scope="session")
def mirror():
    """The folder of models and samples. Ask for it in any test that loads a stock model."""
    if not MIRROR.is_dir():
        pytest.skip("no models: set KINESIGHT_MIRROR to a folder that holds them")
    return MIRROR


@pytest.fixture(scope="session")
def released():
    """The folder of files that earlier releases wrote, with a subfolder for each release."""
    if not RELEASED.is_dir():
        pytest.skip("no files of earlier releases: set KINESIGHT_RELEASED")
    return RELEASED


@pytest.fixture
def broker(tmp_path):
    """A Mosquitto of the test's own, which it starts."""
    from tests.outputs.mosquitto import MOSQUITTO, Mosquitto

    if not MOSQUITTO:
        pytest.skip("mosquitto is not installed")
    broker = Mosquitto(tmp_path)
    yield broker
    broker.stop()
