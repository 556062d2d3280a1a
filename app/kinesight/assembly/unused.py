"""Settings that cannot apply to a run's sources.

A settings file may be shared between sources, so such a setting is no mistake there. It is one when
it was given for this very run, as a flag or a keyword.
"""

from collections.abc import Sequence

from kinesight.core.parts import Source
from kinesight.core.traits import Trait
from kinesight.settings import Settings

_NEEDS = (
    (Trait.UNTIMED, "images, depth frames and streams that have no times of their own", "fps"),
    (Trait.STORED, "files and pipes", "start realtime"),
    (Trait.REPEATABLE, "files", "loop"),
    (Trait.ATTACHED, "Pi and USB cameras", "camera_size camera_fps"),
    (Trait.ENCRYPTED, "rtsps:// and https:// cameras", "camera_ca"),
    (Trait.CAMERA, "cameras", "camera_timeout_s wait_for_camera"),
    (
        Trait.TURNABLE,
        "frame cameras, videos and images (a recording already holds turned frames)",
        "camera_rotation",
    ),
    (Trait.EVENT_FILE, "event files", "sensor_size columns time_unit"),
    (Trait.EVENTS_BESIDE, "an event file beside frames", "event_offset_ms"),
    (
        Trait.EVENTS,
        "events, real or simulated",
        "window_ms denoise_ms hot_pixel_hz tensor tensor_bins tensor_dtype downsampling micro_bins "
        "split_polarity max_incr_per_pixel normed tau_ms movers",
    ),
    (
        Trait.FRAMES,
        "frames",
        "simulate_events model size max_poses score_threshold nms_radius refine refine_steps",
    ),
    (Trait.MOTION, "moving pictures, and images with a rate", "detect_every track_memory_s"),
    (Trait.DEPTH, "depth frames and point clouds", "extrinsics"),
)


def unused_settings(settings: Settings, sources: Sequence[Source]) -> dict[str, str]:
    """Each changed setting that none of the sources can take, with what it is for."""
    present = Trait.EVENTS if settings.simulate_events else Trait(0)
    for source in sources:
        present |= source.traits
    return {
        key: f"is for {purpose}, and cannot apply to {sources[0].name}"
        for trait, purpose, keys in _NEEDS
        for key in keys.split()
        if trait not in present and getattr(settings, key) != Settings.model_fields[key].default
    }
