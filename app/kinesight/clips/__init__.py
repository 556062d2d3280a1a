"""Clips: what a sampler picks from a video, an event recording or a person's track."""

from kinesight.clips.clip import Clip, EventClip, PoseClip, VideoClip, read_clip, write_clip
from kinesight.clips.sequence import ClipSource
from kinesight.clips.tracks import PoseHistory, Track

__all__ = [
    "Clip",
    "ClipSource",
    "EventClip",
    "PoseClip",
    "PoseHistory",
    "Track",
    "VideoClip",
    "read_clip",
    "write_clip",
]
