"""The contract's tests run on the driver that `--frontend` names."""

import pytest

from kinesight.frontend import open_driver
from tests.drivers.frontend import standin


def pytest_generate_tests(metafunc):
    if "driver" in metafunc.fixturenames:
        name = metafunc.config.getoption("--frontend")
        names = [name, "standin"] if name == "software" else [name]
        metafunc.parametrize("driver", names, indirect=True)


@pytest.fixture
def driver(request, monkeypatch):
    if request.param == "standin":
        standin.install(monkeypatch)
    with open_driver("software" if request.param == "software" else "ev74") as opened:
        yield opened
