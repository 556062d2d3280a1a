"""The page's side of the WebSocket, and a stage that fills every layer."""

import json
import socket
import struct

import numpy as np
from websockets.sync.client import connect

from kinesight.core.results import Features
from kinesight.web.scene import LAYERS
from tests.media import numbered, person


def open_socket(port, host="127.0.0.1", query="", **options):
    """Always to loopback, whatever name it gives as the host."""
    loopback = socket.create_connection(("127.0.0.1", port))
    address = f"ws://{host}:{port}/api/view{query}"
    options = {"open_timeout": 60, "close_timeout": 1, "max_size": None, **options}
    return connect(address, sock=loopback, **options)


def ask(viewer, layers=LAYERS, again=False):
    viewer.send(json.dumps({"layers": list(layers), "again": again}))


def next_scene(viewer, layers=LAYERS, again=False):
    """The header, and each layer's bytes."""
    ask(viewer, layers, again)
    message = viewer.recv(60)
    offset = 4 + struct.unpack_from("<I", message)[0]
    header, parts = json.loads(message[4:offset]), {}
    for part in header["parts"]:
        parts[part["layer"]] = message[offset : offset + part["bytes"]]
        offset += part["bytes"]
    assert offset == len(message)
    return header, parts


def find_everything(packet):
    index = packet.index
    packet.people = [person(1, x=20 + index % 40)]
    packet.event_picture = lambda: numbered(index)
    packet.points_m = np.ones((packet.height, packet.width, 3), np.float32)
    trails = np.full((3, 4, 2), index, np.float32)
    packet.features = Features(np.arange(3), np.ones(3, np.int32), trails)
    packet.extras["features"] = {"points": trails[:, -1]}
