"""A real broker on loopback."""

import getpass
import shutil
import socket
import subprocess

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.media import wait_until

MOSQUITTO = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    """With an open port for the test's own listener, and any further listener it is given."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.process = None
        self.clients = []

    def start(self, more=""):
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n{more}\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
        )
        self.process = subprocess.Popen([MOSQUITTO, "-c", config], stderr=subprocess.DEVNULL)

        def listening():
            assert self.process.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listening)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        while self.clients:
            self.clients.pop().loop_stop()

    def listen(self):
        """A client whose `last` holds each topic's newest payload, and `all` every message."""
        client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.last, client.all, subscribed = {}, [], []

        def note(_client, _data, message):
            client.all.append((message.topic, message.payload.decode()))
            client.last[message.topic] = message.payload.decode()

        client.on_message = note
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#")
        client.loop_start()
        self.clients.append(client)
        wait_until(lambda: subscribed)
        return client
