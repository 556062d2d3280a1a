"""Which clips to cut from a file: what `kinesight clips` and `kinesight batch clips` do."""

import logging
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinesight.clips.clip import Clip, write_clip
from kinesight.clips.sequence import ClipSource
from kinesight.clips.tracks import PoseHistory, Track
from kinesight.samplers import (
    ClipSampler,
    FrameIndex,
    FrameSampler,
    FullVideoSampler,
    TemporalSegmentSampler,
    frame_idx_to_list,
)
from kinesight.settings import Settings
from kinesight.settings.clips import ClipSettings
from kinesight_drivers.events.contents import holds_only_events

if TYPE_CHECKING:
    from kinesight.pose import PoseDetector

_log = logging.getLogger(__name__)


def cut_clips(
    path: Path,
    name: str,
    plan: ClipSettings,
    settings: Settings,
    detector: "PoseDetector | None" = None,
) -> Iterator[tuple[str, Clip]]:
    """Yield each clip with a label that is unique in the file, such as `person3-0`.

    `name` is recorded as the clips' source, and with the seed it decides the random picks.
    """
    rng = np.random.default_rng([plan.seed, zlib.crc32(name.encode())])
    for label, sequence in _sequences(path, name, plan, settings, detector).items():
        for number, clip in enumerate(sequence.take_each(_picks(plan, len(sequence), rng))):
            yield f"{label}-{number}", replace(clip, source=name)


def save_clip(path: Path, clip: Clip) -> None:
    """As arrays if the name ends in .npz, and otherwise as a contact sheet."""
    if path.suffix.lower() == ".npz":
        write_clip(path, clip)
    else:
        from kinesight.clips.sheet import write_sheet

        write_sheet(path, clip)


def _sequences(
    path: Path, name: str, plan: ClipSettings, settings: Settings, detector: "PoseDetector | None"
) -> dict[str, ClipSource[Clip]]:
    if plan.kind == "poses":
        fewest = plan.min_poses or plan.items
        tracks = {k: t for k, t in _tracks(path, settings, detector).items() if len(t) >= fewest}
        if not tracks:
            _log.warning("%s: no clips, since nobody was tracked for %d frames", name, fewest)
        return dict(tracks)
    if plan.kind == "events" or (plan.kind is None and holds_only_events(path)):
        from kinesight.clips.events import EventWindows

        if plan.resize:
            raise ValueError(f"{path} holds events, and resize is for frames")
        return {"events": EventWindows(path, settings)}
    from kinesight.clips.video import VideoFrames

    size, rotation = plan.frame_size, settings.camera_rotation
    return {"frames": VideoFrames(path, size=size, rotation=rotation, threads=settings.threads)}


def _tracks(path: Path, settings: Settings, detector: "PoseDetector | None") -> dict[str, Track]:
    from kinesight.assembly.pipeline import Pipeline

    parts: list[PoseHistory] = []
    with Pipeline(path, settings=settings, detector=detector) as pipeline:
        for packet in pipeline:
            if packet.first:  # also when the picture's size changes
                parts.append(PoseHistory())
            parts[-1](packet)
    return {
        f"person{person_id}" + (f"-part{number}" if number > 1 else ""): track
        for number, history in enumerate(parts, 1)
        for person_id, track in history.items()
    }


def _picks(plan: ClipSettings, length: int, rng: np.random.Generator) -> Iterable[FrameIndex]:
    if plan.sampler == "full":
        return [FullVideoSampler(plan.step).sample(length)]
    test = plan.random is None
    sampler: FrameSampler
    if plan.sampler == "segments":
        sampler = TemporalSegmentSampler(
            plan.segments, plan.run_length, sample_count=plan.keep, test=test, rng=rng
        )
    else:
        sampler = ClipSampler(plan.run_length, plan.step, test, rng=rng)
        if plan.every and length > sampler.span:
            starts = range(0, length - sampler.span + 1, plan.every)
            return (slice(start, start + sampler.span, plan.step) for start in starts)
    return sorted((sampler.sample(length) for _ in range(plan.random or 1)), key=frame_idx_to_list)
