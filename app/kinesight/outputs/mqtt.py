"""People and zones over MQTT. All waiting for the broker happens on the client's own thread."""

import logging
import ssl
import sys
import threading
from contextlib import suppress
from typing import Any

import orjson
from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from kinesight.core.errors import describe
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.stats import Stats
from kinesight.outputs.discovery import Topics, slug
from kinesight.settings import Settings
from kinesight.settings.mqtt import parse_broker
from kinesight.stages.zones import SteadyCount

log = logging.getLogger(__name__)

STALE_S = 10.0
"""With no result for this long the camera is announced as offline: its counts mean nothing."""
_KEEPALIVE_S = 20
_MAX_RETRY_S = 2
_GOODBYE_S = 0.4


class MqttOutput(Output):
    """Keeps the broker's retained messages equal to the present state, and sends zone events.

    QoS 0 suffices: a message is lost only with the connection, and each connection sends the whole
    state again. An event that happens while the broker is away is dropped and counted: delivered
    late, it would switch on the lights for someone who has gone.
    """

    name = "mqtt"

    def __init__(self, settings: Settings, stats: Stats) -> None:
        self._settings = settings
        self._stats = stats
        self._broker = parse_broker(settings.mqtt or "")
        self._topics = Topics(settings)
        self._people = SteadyCount(settings.zone_enter_s, settings.zone_leave_s)
        self._lock = threading.Lock()
        self._retained = {self._topics.status: b"offline"}
        self._closing = threading.Event()
        self._answered = threading.Event()
        self._complaint = ""
        self._client = self._make_client()
        self._announce(list(settings.zones))
        self._client.connect_async(self._broker.host, self._broker.port, _KEEPALIVE_S)
        self._client.loop_start()
        self._minder = threading.Thread(target=self._mind, name="mqtt", daemon=True)
        self._minder.start()

    def write(self, packet: Packet) -> None:
        if packet.first:
            self._people = SteadyCount(self._settings.zone_enter_s, self._settings.zone_leave_s)
        count = len(packet.people)
        if not packet.still:
            count = self._people(count, packet.t_us)
        zones = packet.extras.get("zones", {})
        with self._lock:
            if list(zones) != self._zones:
                self._announce(list(zones))
            self._retain(self._topics.people, b"%d" % count)
            for name, zone in zones.items():
                state = {"zone": name, **{key: zone[key] for key in ("count", "ids", "entries")}}
                self._retain(self._topics.zone_state(slug(name)), orjson.dumps(state))
            self._retain(self._topics.status, b"online")
        for event in packet.extras.get("zone_events", ()):
            self._send_event(event)

    def close(self) -> None:
        self._answered.wait(_GOODBYE_S)  # A short file can end before the broker has answered.
        with self._lock:
            self._closing.set()
        self._minder.join(2 * _GOODBYE_S)

    def _make_client(self) -> Client:
        # The broker picks the client id, so that two runs never throw each other off.
        client = Client(CallbackAPIVersion.VERSION2)
        password = self._settings.mqtt_password or self._broker.password
        client.username_pw_set(self._broker.user, password)
        if self._broker.tls:
            authority = self._settings.mqtt_ca
            try:
                client.tls_set_context(ssl.create_default_context(cafile=authority))
            except OSError as error:
                raise ValueError(f"mqtt_ca {authority}: {describe(error)}") from None
        client.will_set(self._topics.status, b"offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _MAX_RETRY_S)
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        return client

    def _announce(self, zones: list[str]) -> None:
        self._zones = zones
        entities = self._topics.discovery(zones)
        self._in_use = {*entities, *(self._topics.zone_state(slug(name)) for name in zones)}
        for topic in list(filter(self._is_left_over, self._retained)):
            self._retain(topic, b"")
            del self._retained[topic]
        for topic, payload in entities.items():
            self._retain(topic, payload)

    def _is_left_over(self, topic: str) -> bool:
        ours = any(topic_matches_sub(pattern, topic) for pattern in self._topics.filters)
        return ours and topic not in self._in_use

    def _retain(self, topic: str, payload: bytes) -> None:
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            if self._client.is_connected():
                self._client.publish(topic, payload, retain=True)

    def _send_state(self) -> None:
        # The status goes last, so that nobody takes an old count for a fresh one.
        for topic in sorted(self._retained, key=lambda topic: topic == self._topics.status):
            self._client.publish(topic, self._retained[topic], retain=True)

    def _send_event(self, event: dict[str, Any]) -> None:
        details = {key: value for key, value in event.items() if key != "event"}
        payload = orjson.dumps({"event_type": event["event"], **details})
        topic = self._topics.zone_event(slug(event["zone"]))
        if not self._client.is_connected() or self._client.publish(topic, payload).rc:
            self._stats.dropped(self.name)

    def _mind(self) -> None:
        """Say so when results stop; then say goodbye, where a dead broker holds up nobody."""
        while not self._closing.wait(STALE_S / 10):
            with self._lock:
                if self._stats.snapshot().idle_s > STALE_S:
                    self._retain(self._topics.status, b"offline")
        if self._client.is_connected():
            with suppress(RuntimeError):
                goodbye = self._client.publish(self._topics.status, b"offline", qos=1, retain=True)
                goodbye.wait_for_publish(_GOODBYE_S)
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._complain(f"it refused the connection: {reason}")
            return
        if self._complaint:
            log.info("connected to the MQTT broker %s:%d", self._broker.host, self._broker.port)
        self._complaint = ""
        with self._lock:
            if not self._closing.is_set():
                self._send_state()
        client.subscribe([(topic, 0) for topic in self._topics.subscriptions])
        self._answered.set()

    def _on_connect_fail(self, *_: Any) -> None:
        # The client calls this while it handles the error, and does not pass it on.
        self._complain(describe(sys.exception() or OSError("no connection")))

    def _on_disconnect(self, *_: Any) -> None:
        if not (self._closing.is_set() or self._complaint):
            self._complain("it closed the connection")

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        topic, payload = message.topic, message.payload
        with self._lock:
            if self._closing.is_set():
                return
            if topic == self._topics.status:
                # The will of an earlier connection can arrive after this one has begun.
                if payload == b"offline" and self._retained[topic] == b"online":
                    client.publish(topic, b"online", retain=True)
            elif topic == self._topics.home_assistant:
                if payload == b"online" and not message.retain:
                    self._send_state()
            elif message.retain and payload and self._is_left_over(topic):
                client.publish(topic, b"", retain=True)

    def _complain(self, cause: str) -> None:
        self._stats.failed(self.name)
        if cause != self._complaint:
            host, port = self._broker.host, self._broker.port
            log.warning("MQTT broker %s:%d: %s; trying again", host, port, cause)
        self._complaint = cause
        self._answered.set()
