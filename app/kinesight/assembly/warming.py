"""Loading and compiling before the first real frame, which on a camera would not wait."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np

from kinesight.assembly.stages import early_stages, late_stages
from kinesight.core.detector import Detector
from kinesight.core.packet import Packet
from kinesight.core.poses import Poses
from kinesight.core.reset import Reset
from kinesight.core.stats import Stats
from kinesight.runtime.chain import Chain
from kinesight.runtime.detector_slot import DetectorSlot
from kinesight.settings import Settings
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES
from kinesight_drivers.events.contents import holds_events
from kinesight_drivers.frames.frame import ArrayFrame, resize


def warm_up(settings: Settings, detector: Detector | None) -> None:
    """Send a few frames of drifting noise through throwaway stages."""
    has_events = bool(settings.simulate_events or settings.event_model) or any(
        name.lower().startswith("genx320")
        or (Path(name).suffix.lower() in EVENT_SUFFIXES and holds_events(Path(name)))
        for name in settings.sources
    )
    if settings.classify or settings.segment:
        from kinesight.stages.classifiers import warm_up_classifiers

        warm_up_classifiers(settings)
        settings = Settings.of(settings, classify=None, segment=None)
    if settings.event_model:  # It may not take a sensor of the size below.
        from kinesight.events import EventNetwork, make_events

        network = EventNetwork(settings.event_model, settings)
        network(make_events(0, 0, 0, 0), 1, network.input_size)
        settings = Settings.of(settings, event_model=None)
    if any(name.lower().startswith("imx500") for name in settings.sources):
        from kinesight.pose.sensor import warm_up_decoder

        warm_up_decoder(settings)
    # With no threshold the network sees people in anything, which gives the tracker work.
    settings = Settings.of(settings, score_threshold=0, max_poses=2, simulate_events=has_events)
    settings = Settings.of(settings, movers=settings.movers is not False)
    # Shapes in pixels may miss this picture, but not the real one.
    settings = Settings.of(settings, ignore={}, zones={}, lines={}, rest_zones=[])
    if detector is not None:
        detector.warm_up()
        _warm_up_tracker(settings, detector)
    stats = Stats()
    slot = DetectorSlot(None if detector is None else lambda: nullcontext(detector), stats)
    before = Chain(early_stages(settings, stats), stats)
    after = Chain(late_stages(settings, stats, lambda: slot.detector), stats)
    noise = np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8)
    scene = resize(noise, 640, 480)
    for index in range(4):
        frame = ArrayFrame(np.roll(scene, index, axis=1))
        packet = Packet("warm-up", index, 33_333 * index, 640, 480, frame)
        packet.settings, packet.reset = settings, None if index else Reset.NEW_SOURCE
        before(packet)
        if index != 2 and slot.wants(packet):
            packet.detection = slot.detect(packet)
            packet.detection.poses = packet.detection.poses or _somebody()
        after(packet)


def _warm_up_tracker(settings: Settings, detector: Detector) -> None:
    if settings.track:
        from kinesight.pose import PoseDetector
        from kinesight.tracking.warming import warm_up

        warm_up(detector if settings.follow and isinstance(detector, PoseDetector) else None)


def _somebody() -> Poses:
    """For the detectors that find nobody in noise, whatever the threshold."""
    keypoints = np.linspace([300, 100], [340, 400], 17, dtype=np.float32)[None]
    return Poses(keypoints, np.ones((1, 17), np.float32), np.ones(1, np.float32))
