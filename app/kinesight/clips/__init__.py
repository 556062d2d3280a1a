"""Clips: what a sampler picks from a video, an event recording or a person's track."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports
from kinesight.clips.clip import Clip, EventClip, PoseClip, VideoClip, read_clip, write_clip
from kinesight.clips.sequence import ClipSource
from kinesight.clips.tracks import PoseHistory, Track

if TYPE_CHECKING:
    from kinesight.clips.events import EventWindows
    from kinesight.clips.sheet import contact_sheet
    from kinesight.clips.video import VideoFrames

__all__ = [
    "Clip",
    "ClipSource",
    "EventClip",
    "EventWindows",
    "PoseClip",
    "PoseHistory",
    "Track",
    "VideoClip",
    "VideoFrames",
    "contact_sheet",
    "read_clip",
    "write_clip",
]
__getattr__ = lazy_exports(
    __name__, {"events": ["EventWindows"], "sheet": ["contact_sheet"], "video": ["VideoFrames"]}
)
