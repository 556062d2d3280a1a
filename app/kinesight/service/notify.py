"""Telling systemd how the service is doing, as sd_notify(3) describes."""

import logging
import os
import socket

from kinesight.core.errors import describe


class Notifier:
    """Does nothing when systemd is not listening."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self.watchdog_us = int(os.environ.get("WATCHDOG_USEC", 0)) if watched else 0
        """The watchdog's timeout; 0 if there is no watchdog."""

    def send(self, **fields: object) -> None:
        if not self._address:
            return
        lines = (f"{name}={' '.join(str(value).split())}" for name, value in fields.items())
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto("\n".join(lines).encode(), socket.MSG_DONTWAIT, self._address)
        except OSError as error:
            logging.getLogger(__name__).warning("cannot reach systemd: %s", describe(error))
