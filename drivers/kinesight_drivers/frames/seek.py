"""Frames of a video by number, the same as a full decode gives, decoding only what they need."""

import logging
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from math import inf
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer
from av.video.frame import PictureType

from kinesight_drivers.cores import usable_cores
from kinesight_drivers.frames.animation import is_animation
from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.frame import Frame
from kinesight_drivers.frames.keyframes import KeyframeTable, NotSeekableError, Packets
from kinesight_drivers.frames.video import open_footage, open_video, video_stream

_MOST_HELD_FRAMES = 128
_log = logging.getLogger(__name__)


class _Run(NamedTuple):
    """The frames reached by decoding on from one seek."""

    entry: int
    index_by_pts: dict[int, int]


class SeekableVideo:
    """A video on disk, read by frame number. Nothing stays open between calls.

    A file whose packets cannot be matched to its frames is decoded from the start instead, so the
    answer is the same and only the speed differs. A cut file is a ValueError.
    """

    def __init__(self, path: Path | str, threads: int | None = None) -> None:
        self.path = Path(path)
        self._threads = threads
        self._table: KeyframeTable | None = None
        try:
            if is_animation(self.path):
                raise NotSeekableError("each of its frames is drawn over the last")
            with open_video(self.path) as container:
                table = KeyframeTable(container)
                self._check_first_frame(table, container)
            self._table, self._count = table, table.count
        except (NotSeekableError, av.FFmpegError) as reason:
            self._count = sum(1 for _ in self._decode_whole(reason))

    def __len__(self) -> int:
        return self._count

    @property
    def seeks(self) -> bool:
        """False if this file has to be decoded from its start."""
        return self._table is not None

    def frames(self, indices: Iterable[int]) -> Generator[tuple[int, int, Frame], None, None]:
        """Yield index, time since the first frame, and picture: each index once, lowest first."""
        pending = set(indices)
        if outside := [index for index in pending if not 0 <= index < self._count]:
            raise ValueError(f"{self.path} has {self._count} frames, so no frame {outside[0]}")
        if self._table is not None:
            try:
                for found in self._seek(self._table, sorted(pending)):
                    pending.remove(found[0])
                    yield found
            except (NotSeekableError, av.FFmpegError) as reason:
                count = 0  # The packets' count is now in doubt, so this pass goes on to the end.
                for found in self._decode_whole(reason):
                    count += 1
                    if found[0] in pending:
                        yield found
                if count != self._count:
                    raise ValueError(
                        f"{self.path} is damaged: it lists {self._count} frames and holds {count}"
                    ) from None
                self._table = None
        elif pending:
            with closing(open_footage(self.path, self._threads).frames()) as every:
                for found in every:
                    if found[0] in pending:
                        pending.remove(found[0])
                        yield found
                    if not pending:
                        return
            raise ValueError(f"{self.path} has lost frames since it was opened")

    def _decode_whole(self, reason: Exception) -> Iterator[tuple[int, int, Frame]]:
        _log.debug("%s is decoded from its start: %s", self.path, reason)
        return open_footage(self.path, self._threads).frames()

    @staticmethod
    def _check_first_frame(table: KeyframeTable, container: InputContainer) -> None:
        video_stream(container).codec_context.thread_count = 1
        run = _Run(table.entry_for(container, 0), {table.origin_pts: 0})
        (first,) = _decode(table, container, run)
        if first.interlaced_frame:
            raise NotSeekableError("each of its fields may be a packet")

    def _seek(self, table: KeyframeTable, indices: list[int]) -> Iterator[tuple[int, int, Frame]]:
        with open_video(self.path) as container:
            stream = video_stream(container)
            tick_us = (stream.time_base or 0) * 1_000_000
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            runs = _plan(table, container, indices)
            threads = self._threads or usable_cores()
            decoded: Iterable[Iterable[av.VideoFrame]]
            if 1 < threads <= len(runs) and len(indices) <= _MOST_HELD_FRAMES:
                decoded = self._decode_in_parallel(table, container, runs, threads)
            else:
                codec = stream.codec_context
                codec.thread_type, codec.thread_count = "AUTO", threads
                decoded = (_decode(table, container, run) for run in runs)
            for run, frames in zip(runs, decoded, strict=True):
                for (pts, index), frame in zip(run.index_by_pts.items(), frames, strict=True):
                    t_us = round((pts - table.origin_pts) * tick_us)
                    yield index, t_us, DecodedFrame(frame, pixel_aspect)

    def _decode_in_parallel(
        self, table: KeyframeTable, container: InputContainer, runs: list[_Run], threads: int
    ) -> list[list[av.VideoFrame]]:
        """Decode runs in parallel, one decoder to a thread. Frames within a run are sequential."""
        idle = [container]

        def decode(run: _Run) -> list[av.VideoFrame]:
            try:
                own = idle.pop()
            except IndexError:
                own = opened.enter_context(open_video(self.path))
            if not (context := video_stream(own).codec_context).is_open:
                context.thread_count = 1
            frames = list(_decode(table, own, run))
            idle.append(own)
            return frames

        with ExitStack() as opened, ThreadPoolExecutor(threads, "seek") as pool:
            return list(pool.map(decode, runs))


def _plan(table: KeyframeTable, container: InputContainer, indices: list[int]) -> list[_Run]:
    """Seek only where that skips frames."""
    runs: list[_Run] = []
    previous = -2
    for index in indices:
        entry = table.entry_for(container, index)
        if table.groups[entry].first_index > previous + 1:
            runs.append(_Run(entry, {}))
        runs[-1].index_by_pts[table.pts_of(container, index)] = previous = index
    if table.repeats_times:
        raise NotSeekableError("some of its frames share a timestamp")
    return runs


def _decode(table: KeyframeTable, container: InputContainer, run: _Run) -> Iterator[av.VideoFrame]:
    """Yield exactly the run's frames, in order, or raise NotSeekableError."""
    entry = table.read_group(container, run.entry)
    # Some encoders flag gradual-refresh packets as keyframes, so check that this is a real one. The
    # first group needs no check, since a full decode begins there too.
    entered, last_pts = run.entry == 0, -inf
    awaited = sorted(run.index_by_pts, reverse=True)
    for frame in _decode_until(container, table.packets_from(container, run.entry), set(awaited)):
        if frame.pts is None or frame.pts <= last_pts:
            raise NotSeekableError("its frames do not show in the order of their timestamps")
        last_pts = frame.pts
        entered |= frame.pts == entry.key_pts and frame.pict_type == PictureType.I
        if entered and awaited and frame.pts == awaited[-1]:
            awaited.pop()
            yield frame
    if awaited:
        raise NotSeekableError("the decoder did not return a frame that its packets promise")


def _decode_until(
    container: InputContainer, packets: Packets, unsent_pts: set[int]
) -> Iterator[av.VideoFrame]:
    """Decode up to the last wanted packet, leaving out frames that nothing refers to."""
    context = video_stream(container).codec_context
    # In HEVC a "non-reference" frame may still be needed by a higher temporal layer.
    can_skip = context.name == "h264"
    for packet in packets:
        if can_skip:
            context.skip_frame = "DEFAULT" if packet.pts in unsent_pts else "NONREF"
        yield from context.decode(packet)
        unsent_pts.discard(packet.pts)
        if not unsent_pts:
            break
    yield from context.decode(None)
