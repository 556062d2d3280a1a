"""Bringing a packet up to date with settings that changed after it was read."""

from dataclasses import replace

from kinesight.core.fields import EventList
from kinesight.core.packet import Packet
from kinesight.core.scan import Scan
from kinesight.runtime.chain import Chain
from kinesight.runtime.detector_slot import DetectorSlot
from kinesight.settings import Settings
from kinesight.settings.pose import PoseSettings


def apply_settings(packet: Packet, settings: Settings, detector: DetectorSlot) -> None:
    """The detector looks again if its own settings are among those that changed."""
    before, packet.settings = packet.settings, settings
    if PoseSettings.differ(before, settings) and detector.wants(packet):
        packet.detection = detector.detect(packet)


def redone(shown: Packet, settings: Settings, detector: DetectorSlot, stages: Chain) -> Packet:
    """A copy of the paused packet under other settings. No stage moves on."""
    assert shown.settings is not None
    packet = replace(
        shown,
        people=[replace(person, extras=dict(person.extras)) for person in shown.people],
        extras=dict(shown.extras),
        reset=None,
        wants_detection=True,
        scan=Scan(quarter_turns=shown.scan.quarter_turns),
    )
    apply_settings(packet, settings, detector)
    stages.redo(packet, shown.settings)
    for field in packet.fields:
        if isinstance(field, EventList) and field.name in packet.extras:
            packet.extras[field.name] = []  # nothing happens twice
    return packet
