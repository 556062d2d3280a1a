"""Loading and compiling before the first real frame, which on a camera would not wait."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinesight.assembly.stages import Chain, after_network, before_network
from kinesight.core.packet import Packet
from kinesight.core.stats import Stats
from kinesight.runtime.detector_slot import PoseNetwork
from kinesight.settings import Settings
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES
from kinesight_drivers.frames.frame import ArrayFrame, resize

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector


def warm_up(settings: Settings, detector: "PoseDetector | None") -> None:
    """Send a few frames of drifting noise through throwaway stages."""
    has_events = settings.simulate_events or any(
        name.lower().startswith("genx320") or Path(name).suffix.lower() in EVENT_SUFFIXES
        for name in settings.sources
    )
    if settings.classify or settings.segment:
        from kinesight.stages.labels import warm_up_networks

        warm_up_networks(settings)
        settings = Settings.of(settings, classify=None, segment=None)
    # With no threshold the network sees people in anything, which gives the tracker work.
    settings = Settings.of(settings, score_threshold=0, max_poses=2, simulate_events=has_events)
    if detector is not None:
        detector.warm_up()
    stats = Stats()
    network = PoseNetwork(settings, stats, detector)
    before = Chain(lambda first: before_network(settings, first, live=True), stats)
    after = Chain(lambda first: after_network(settings, first, stats), stats)
    noise = np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8)
    scene = resize(noise, 640, 480)
    for index in range(4):
        frame = ArrayFrame(np.roll(scene, index, axis=1))
        packet = Packet("warm-up", index, 33_333 * index, 640, 480, frame, first=index == 0)
        packet.settings = settings
        before(packet)
        if index != 2 and network.wants(packet):
            packet.detection = network.detect(packet)
        after(packet)
