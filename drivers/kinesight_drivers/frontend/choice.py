"""Opening a driver by name."""

import atexit
import logging
from collections.abc import Sequence
from functools import cache

import numpy as np

from kinesight_drivers.frontend.contract import Array, Driver
from kinesight_drivers.frontend.ev74 import Ev74Driver, Ev74Error
from kinesight_drivers.frontend.options import GriderFastOptions, Options
from kinesight_drivers.frontend.software.driver import SoftwareDriver

log = logging.getLogger(__name__)

_OLD_PYNEAT = "this pyneat predates the contract: it ignores the grid and loses points near edges"


def open_driver(name: str = "auto") -> Driver:
    """`software`, `ev74`, which fails if it cannot be had, or `auto`: the EV74 while it works."""
    if name == "software":
        return SoftwareDriver()
    if name == "ev74":
        driver = Ev74Driver()
        if not driver.keeps_contract:
            log.warning(_OLD_PYNEAT)
        return driver
    if name != "auto":
        raise ValueError(f"unknown front end driver {name!r}: use auto, software or ev74")
    try:
        return _Ev74WithFallback()
    except Ev74Error as error:
        is_absent = isinstance(error.__cause__, ModuleNotFoundError)
        log.log(logging.DEBUG if is_absent else logging.WARNING, "front end in software: %s", error)
        return SoftwareDriver()


def resolve_driver(driver: str | Driver) -> Driver:
    """The driver itself, or the one of that name which the whole process shares."""
    return driver if isinstance(driver, Driver) else _shared(driver)


@cache
def _shared(name: str) -> Driver:
    driver = open_driver(name)
    atexit.register(driver.close)
    return driver


class _Ev74WithFallback(Ev74Driver):
    def __init__(self) -> None:
        super().__init__()
        if not self.keeps_contract:
            raise Ev74Error(_OLD_PYNEAT)
        # The library also imports on machines without the device, so try one frame.
        super().execute(GriderFastOptions(width=64, height=64), [np.zeros((1, 64, 64), np.uint8)])
        self.close()

    def execute(self, options: Options, arrays: Sequence[Array]) -> tuple[Array, ...]:
        if self.name == Ev74Driver.name:
            try:
                return super().execute(options, arrays)
            except Ev74Error as error:
                log.warning("front end in software from now on: %s", error)
                self.name = SoftwareDriver.name
                self.close()
        return SoftwareDriver.execute(self, options, arrays)
