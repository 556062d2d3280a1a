"""Recordings: MCAP files that Foxglove shows and `kinesight run` replays."""

from kinesight.outputs.recording.segments import SegmentOutput
from kinesight.outputs.recording.writer import RecordingOutput

__all__ = ["RecordingOutput", "SegmentOutput"]
