"""People and published fields over MQTT. Only the client's own thread waits for the broker."""

import logging
import math
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from kinesight.core.dates import iso
from kinesight.core.errors import describe
from kinesight.core.fields import EventList, Field, Fields, Table
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.core.record import encode_json
from kinesight.core.stats import Stats
from kinesight.outputs.discovery import discovery_messages
from kinesight.outputs.history.journal import DayCounts
from kinesight.outputs.history.output import HistoryOutput
from kinesight.outputs.outbox import Outbox
from kinesight.outputs.settling import Settling
from kinesight.outputs.today import today_messages
from kinesight.outputs.topics import SERVICE_ORIGIN, Topics, slug
from kinesight.settings import Settings
from kinesight.settings.mqtt import parse_broker
from kinesight.tracking.counting import SteadyCount
from kinesight_drivers.tls import client_context

log = logging.getLogger(__name__)

STALE_S = 10.0
"""With no result for this long the camera is announced as offline: its counts mean nothing."""
_KEEPALIVE_S = 20
_MAX_RETRY_S = 2
_CONNECTING_S = 0.7
"""How long events wait for the first connection. After a reload, some come before it."""
_GOODBYE_S = 0.4
_MIN_INTERVAL_S = 1.0
"""Between two values of a plain field, which may change with every frame."""


class MqttOutput(Output):
    """Keeps the broker's retained messages equal to the present state, and sends events.

    QoS 0 suffices: a message is lost only with the connection, and each connection sends the whole
    state again. An event that happens while the broker is away is dropped and counted: delivered
    late, it would switch on the lights for someone who has gone. Urgent ones wait in the outbox.
    """

    name = "mqtt"
    keeps_events = True

    def __init__(
        self,
        settings: Settings,
        stats: Stats,
        fields: Fields,
        history: HistoryOutput | None = None,
        *,
        is_service: bool = False,
    ) -> None:
        self._settings = settings
        self._history = history
        self._today: DayCounts | None = None
        self._stats = stats
        self._broker = parse_broker(settings.mqtt or "")
        self._topics = Topics(settings, is_service=is_service)
        self._is_service = is_service
        self._settling = Settling(stats, has_network=settings.poses)
        self._unsettled: tuple[Packet, int] | None = None
        self._steady = SteadyCount(settings.zone_enter_s, settings.zone_leave_s)
        self._lock = threading.Lock()
        self._retained = {self._topics.status: b"offline"}
        self._closing = threading.Event()
        self._answered = threading.Event()
        self._last_error = ""
        self._client = self._make_client()
        kept_in = settings.history and Path(f"{settings.history}.{slug(self._topics.name)}.outbox")
        self._outbox = Outbox(self._client, stats, kept_in)
        self._fields = fields
        self._filters = self._topics.filters(fields)
        self._rows: dict[str, list[str]] | None = None
        """Of each table. Until a result shows them, nothing on the broker is left over."""
        self._in_use: set[str] = set()
        self._found_retained: dict[str, bytes] = {}
        self._sent_at_s: dict[str, float] = {}
        self._held: dict[str, bytes] = {}
        self._retained |= discovery_messages(self._topics, fields, {})
        self._client.connect_async(self._broker.host, self._broker.port, _KEEPALIVE_S)
        self._client.loop_start()
        self._connect_by_s = time.monotonic() + _CONNECTING_S
        self._watchdog = threading.Thread(target=self._watch, name="mqtt", daemon=True)
        self._watchdog.start()

    def write(self, packet: Packet) -> None:
        if packet.reset and packet.reset.restarts:
            self._steady = SteadyCount(self._settings.zone_enter_s, self._settings.zone_leave_s)
        delays = packet.settings or self._settings
        self._steady.rise_s, self._steady.fall_s = delays.zone_enter_s, delays.zone_leave_s
        count = sum(packet.counts.values())
        if not packet.still:
            count = self._steady(count, packet.t_us)
        if self._last_error:
            self._stats.mark_failing(self.name, self._last_error)
        is_replay = packet.captured_ns is None and not self._is_service
        if is_replay or self._settling.is_over(packet, count):
            self._unsettled = None
            self._publish(packet, count)
        else:  # The status stays offline, and the broker keeps the counts that it had.
            self._unsettled = packet, count

    def close(self) -> None:
        if self._unsettled and self._unsettled[0].captured_ns is None:  # A short file has ended.
            self._publish(*self._unsettled)
        self._answered.wait(_GOODBYE_S)  # A short file can end before the broker has answered.
        self._outbox.close(_GOODBYE_S)
        if self._history:
            self._history.committed.wait(_GOODBYE_S)
        with self._lock:
            self._update_today()
            self._closing.set()
        self._watchdog.join(2 * _GOODBYE_S)

    def _publish(self, packet: Packet, count: int) -> None:
        published = packet.fields.published
        rows = {each.name: list(each.rows(packet)) for each in published if isinstance(each, Table)}
        with self._lock:
            if rows != self._rows or packet.fields is not self._fields:
                self._announce(packet.fields, rows)
            for name in packet.counts:
                self._retain(self._topics.counts[name], b"%d" % count)
            for field in published:
                self._update_state(field, packet)
            self._update_today()
            self._retain(self._topics.status, b"online")
        for field, event in packet.published_events():
            self._answered.wait(self._connect_by_s - time.monotonic())
            self._send_event(field, event, packet.time)

    def _make_client(self) -> Client:
        # The broker picks the client id, so that two runs never throw each other off.
        client = Client(CallbackAPIVersion.VERSION2)
        password = self._settings.mqtt_password or self._broker.password
        client.username_pw_set(self._broker.user, password)
        if self._broker.tls:
            client.tls_set_context(client_context(self._settings.mqtt_ca, "mqtt_ca"))
        client.will_set(self._topics.status, b"offline", qos=1, retain=True)
        client.reconnect_delay_set(1, _MAX_RETRY_S)
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        return client

    def _announce(self, fields: Fields, rows: dict[str, list[str]]) -> None:
        self._fields, self._rows = fields, rows
        entities = discovery_messages(self._topics, fields, rows)
        tables = [field for field in fields.published if isinstance(field, Table)]
        states = [self._topics.state(table, row) for table in tables for row in rows[table.name]]
        if self._topics.has_today:
            states += [
                self._topics.today(of, row) for of in fields.event_lists for row in of.places(rows)
            ]
        states.append(self._topics.counts["movers" if fields.motion_only else "people"])
        states += [self._topics.state(field) for field in fields.published]
        self._in_use, self._today = {*entities, *states}, None
        self._clear_left_overs()
        for topic, payload in entities.items():
            self._retain(topic, payload)

    def _clear_left_overs(self) -> None:
        if self._rows is None:
            return
        known = self._found_retained | self._retained
        for topic in known.keys() - self._in_use:
            if any(topic_matches_sub(pattern, topic) for pattern in self._filters):
                # A sensor that has gone must not leave its last word, such as that nobody is down.
                for each in {topic, *self._topics.plain_state_in(known[topic])} - self._in_use:
                    self._retain(each, b"")
                    del self._retained[each]
        self._found_retained.clear()

    def _update_state(self, field: Field, packet: Packet) -> None:
        rows = field.rows(packet)
        if isinstance(field, Table):
            keys = {*field.details, *(reading.key for reading in field.readings)}
            for name, row in rows.items():
                state = {field.row: name, **{key: row[key] for key in row if key in keys}}
                self._retain(self._topics.state(field, name), encode_json(state))
        elif not isinstance(field, EventList):
            topic = self._topics.state(field)
            payload = encode_json(rows if field.scope == "person" else rows.get(None))
            self._held[topic] = payload
            if time.monotonic() - self._sent_at_s.get(topic, -math.inf) >= _MIN_INTERVAL_S:
                self._send_held([topic])

    def _update_today(self) -> None:
        today = self._history.today if self._history else None
        if today and today is not self._today and self._rows is not None:
            self._today = today
            for topic, payload in today_messages(self._topics, self._fields, self._rows, today):
                self._retain(topic, payload)

    def _send_held(self, topics: Iterable[str] | None = None) -> None:
        for topic in list(self._held) if topics is None else topics:
            if (payload := self._held.pop(topic)) != self._retained.get(topic):
                self._sent_at_s[topic] = time.monotonic()
                self._retain(topic, payload)

    def _retain(self, topic: str, payload: bytes) -> None:
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            if self._client.is_connected():
                self._client.publish(topic, payload, retain=True)

    def _send_state(self) -> None:
        # The status goes last, so that nobody takes an old count for a fresh one.
        for topic in sorted(self._retained, key=lambda topic: topic == self._topics.status):
            self._client.publish(topic, self._retained[topic], retain=True)

    def _send_event(self, field: EventList, event: dict[str, Any], moment: datetime | None) -> None:
        details = {key: value for key, value in event.items() if key != "event"}
        dated = {"time": iso(moment)} if moment else {}
        payload = encode_json({"event_type": event["event"], **dated, **details})
        topic = self._topics.event(field, field.place(event))
        if field.urgent:
            self._outbox.send(topic, payload)
        elif not self._client.is_connected() or self._client.publish(topic, payload).rc:
            self._stats.dropped(self.name)

    def _watch(self) -> None:
        """Publish `offline` when results stop, and at the end, which a dead broker cannot delay."""
        while not self._closing.wait(STALE_S / 10):
            self._outbox.tend()
            with self._lock:
                self._update_today()
                self._send_held()
                if self._stats.snapshot().idle_s > STALE_S:
                    self._retain(self._topics.status, b"offline")
        with self._lock:
            self._send_held()
        if self._client.is_connected():
            with suppress(RuntimeError):
                goodbye = self._client.publish(self._topics.status, b"offline", qos=1, retain=True)
                goodbye.wait_for_publish(_GOODBYE_S)
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._report_error(f"it refused the connection: {reason}")
            return
        if self._last_error:
            log.info("connected to the MQTT broker %s:%d", self._broker.host, self._broker.port)
        self._last_error = ""
        with self._lock:
            if not self._closing.is_set():
                self._send_state()
        greeting = [self._topics.home_assistant] if self._topics.discovery else []
        client.subscribe([(topic, 0) for topic in (self._topics.status, *self._filters, *greeting)])
        self._answered.set()

    def _on_connect_fail(self, *_: Any) -> None:
        # The client calls this while it handles the error, and does not pass it on.
        self._report_error(describe(sys.exception() or OSError("no connection")))

    def _on_disconnect(self, *_: Any) -> None:
        if not (self._closing.is_set() or self._last_error):
            self._report_error("it closed the connection")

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
                    self._outbox.repeat_missed()
            elif message.retain and payload and self._may_remove(payload):
                self._found_retained[topic] = bytes(payload)
                self._clear_left_overs()

    def _may_remove(self, payload: bytes | bytearray) -> bool:
        return self._is_service or encode_json(SERVICE_ORIGIN) not in payload

    def _report_error(self, cause: str) -> None:
        self._stats.failed(self.name, cause)
        if cause != self._last_error:
            host, port = self._broker.host, self._broker.port
            log.warning("MQTT broker %s:%d: %s; trying again", host, port, cause)
        self._last_error = cause
        self._answered.set()
