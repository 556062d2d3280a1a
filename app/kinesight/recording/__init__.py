"""Recordings: MCAP files that Foxglove shows and `kinesight run` replays."""

from kinesight.recording.segments import SegmentOutput
from kinesight.recording.writer import RecordingOutput

__all__ = ["RecordingOutput", "SegmentOutput"]
