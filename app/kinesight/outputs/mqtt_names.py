"""Which run on this machine publishes under which MQTT name.

A name is held by binding a Unix socket in the abstract namespace. That works between users, needs
no file, and ends with the process. The service asks a run for its name by connecting to it.
"""

import errno
import hashlib
import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count

from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.settings import Settings
from kinesight.settings.mqtt import MAX_NAME_LENGTH, parse_broker

_HANDOVER_S = 3.0
_log = logging.getLogger(__name__)


class ServiceNames:
    """The service's names. It keeps them through reloads, until `close`."""

    def __init__(self) -> None:
        self._held: dict[str, socket.socket] = {}

    def take(self, settings: Settings) -> None:
        """A run that holds the name gets a moment to say goodbye."""
        address, deadline_s = _address(settings), time.monotonic() + _HANDOVER_S
        while address not in self._held:
            if held := _bind(address):
                self._held[address] = held
            elif time.monotonic() > deadline_s:
                _log.warning("another service publishes as %s: set mqtt_name", settings.device_name)
                return
            else:
                with socket.socket(socket.AF_UNIX) as asking, suppress(OSError):
                    asking.setblocking(False)
                    asking.connect(address)
                time.sleep(0.05)

    def close(self) -> None:
        while self._held:
            self._held.popitem()[1].close()


class YieldingOutput(Output):
    """The MQTT output of any run but the service's. It keeps off the topics that others use.

    If its name is held, or the service comes to want it, it goes on under another. The replay of a
    file does so anyway unless it is given a name, since the machine's name stands for its camera.
    """

    name = "mqtt"
    keeps_events = True

    def __init__(
        self, settings: Settings, make: Callable[[Settings], Output], *, live: bool
    ) -> None:
        self._settings = settings
        self._make = make
        self._word = "run" if live else "replay"
        self._lock = threading.Lock()
        self._is_closed = False
        self._open(may_be_own=live or settings.mqtt_name is not None)

    def write(self, packet: Packet) -> None:
        with self._lock:
            self._output.write(packet)

    def close(self) -> None:
        with self._lock, closing(self._held):
            self._is_closed = True
            self._output.close()
            with suppress(OSError):
                self._held.shutdown(socket.SHUT_RDWR)  # This wakes the thread that listens.
        self._listener.join()  # The name is held for as long as a thread waits on its socket.

    def _open(self, *, may_be_own: bool) -> None:
        own = self._settings.device_name
        for number in count(0 if may_be_own else 1):
            ending = {0: "", 1: f"-{self._word}"}.get(number, f"-{self._word}-{number}")
            name = own[: MAX_NAME_LENGTH - len(ending)] + ending
            settings = Settings.of(self._settings, mqtt_name=name)
            if bound := _bind(_address(settings)):
                held: socket.socket = bound
                break
        try:
            self._output, self._held = self._make(settings), held
        except BaseException:
            held.close()
            raise
        if may_be_own and ending:
            _log.warning("another Kinesight publishes as %s, so this one does as %s", own, name)
        elif ending:
            _log.info("publishing to MQTT as %s", name)
        self._listener = threading.Thread(
            target=self._listen, args=[held], name="mqtt", daemon=True
        )
        self._listener.start()

    def _listen(self, held: socket.socket) -> None:
        try:
            held.listen()
            asking, _ = held.accept()
        except OSError:
            return
        with asking, self._lock, held:
            if not self._is_closed:
                self._output.close()
                _log.warning("the service has taken over this run's MQTT name")
                self._open(may_be_own=False)


def _address(settings: Settings) -> str:
    """The host is left out, because one broker has many names. So it is with its TLS port."""
    port = parse_broker(settings.mqtt or "").port
    key = f"{1883 if port == 8883 else port} {settings.device_name}"
    return f"\0kinesight-mqtt-{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}"


def _bind(address: str) -> socket.socket | None:
    """None if another holds the address. On a system without such sockets, nobody does."""
    held = socket.socket(socket.AF_UNIX)
    try:
        held.bind(address)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            held.close()
            return None
    return held
