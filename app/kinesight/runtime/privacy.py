"""What leaves under `privacy`: skeletons, and the fields that are declared safe."""

import dataclasses
import logging
from typing import Any

from kinesight.core.fields import Fields, Scope
from kinesight.core.packet import Packet

_log = logging.getLogger(__name__)


class PrivacyFilter:
    """Builds a new packet from what may leave, so that anything added later is private."""

    def __init__(self) -> None:
        self._has_warned = False

    def __call__(self, packet: Packet) -> Packet:
        return Packet(
            packet.source,
            packet.index,
            packet.t_us,
            packet.width,
            packet.height,
            still=packet.still,
            reset=packet.reset,
            first=packet.first,
            lap=packet.lap,
            captured_ns=packet.captured_ns,
            time=packet.time,
            run=packet.run,
            settings=packet.settings,
            fields=packet.fields,
            active=packet.active,
            people=[
                dataclasses.replace(each, extras=self._safe(each.extras, "person", packet.fields))
                for each in packet.people
            ],
            extras=self._safe(packet.extras, "frame", packet.fields),
        )

    def _safe(self, extras: dict[str, Any], scope: Scope, fields: Fields) -> dict[str, Any]:
        declared = {key: fields.get(scope, key) for key in extras}
        undeclared = [repr(key) for key, field in declared.items() if field is None]
        if undeclared and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "privacy keeps undeclared extras, such as %s, from every output: "
                "declare each one that may leave as a Field with safe=True",
                ", ".join(undeclared),
            )
        return {key: extras[key] for key, field in declared.items() if field and field.safe}
