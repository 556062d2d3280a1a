"""One pass over a video stream, from a file or a pipe."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TypeAlias, cast

import av
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from kinesight_drivers.frames.timeline import Timeline, is_bare, may_stray

Packet: TypeAlias = "av.Packet[Any]"

DEFAULT_RATE_HZ = 25
LOOK_AHEAD_FRAMES = 512
"""A run of stray timestamps that is longer than this is taken for a step of the clock."""
_LOOK_AHEAD_BYTES = 32 << 20
_MOST_IN_DECODER = 64
_JOIN_PACKETS = 2
"""Joining two transport streams marks a packet as corrupt, up to this many before the keyframe."""


class BadKeyframeError(Exception):
    """Decoding cannot start at this keyframe, for example in a gradual-refresh stream."""


class DecodingPass:
    """Gives each frame its number and time, and notes any sign of damage on the way."""

    def __init__(
        self, stream: VideoStream, rate_hz: float, threads: int, look_ahead: int = LOOK_AHEAD_FRAMES
    ) -> None:
        self._stream = stream
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = threads
        self._bare_step_us = 1e6 / rate_hz if is_bare(stream) else None
        # AVI stores no presentation times, and FFmpeg's guesses are out of order with B-frames.
        reorders = stream.codec_context.has_b_frames
        self._in_decode_order = stream.container.format.name == "avi" and reorders
        self._timeline = Timeline(stream, rate_hz)
        self._look_ahead = look_ahead
        self._unread = self._demux()
        self._queued: deque[Packet] = deque()
        self._in_decoder: list[int] = []
        self._entry_pts: int | None = None
        self._damaged = self._losses = 0
        self.ends_mid_packet = False
        self.passed = 0

    def skip_to(self, start_us: int) -> None:
        """Count frames without decoding them, up to the last keyframe at or before a time.

        It stops early where a timestamp needs mending, as only the decoder knows the order there.
        """
        if self._bare_step_us is not None:
            if self._stream.codec_context.codec.intra_only:
                while round(self.passed * self._bare_step_us) < start_us and self._take():
                    self.passed += 1
            return
        if self._in_decode_order:
            return
        timeline, count = self._timeline.copy(), 0
        held: list[Packet] = []
        for group in self._groups():
            before = timeline.copy()
            held += group
            stamps = [stamp for stamp in map(self._stamp, group) if stamp is not None]
            key_pts = group[0].pts
            if key_pts is None or not group[0].is_keyframe or any(p.pts is None for p in group):
                break
            if not count and min(stamps, default=key_pts) < key_pts:
                break  # These frames refer to a missing one, so the decoder drops them.
            key_us = 0
            for stamp in sorted(stamps):
                t_us = timeline.place(stamp, self._stamps_ahead if count else stamps.copy)
                key_us = t_us if stamp == key_pts else key_us
            if timeline.repairs or key_us > start_us:
                break
            if count:
                self._timeline, self.passed, self._entry_pts, held = before, count, key_pts, group
            count += len(stamps)
        self._queued.extendleft(reversed(held))

    def frames(self) -> Iterator[tuple[int, int, av.VideoFrame]]:
        awaited_pts = self._entry_pts
        for packet in chain(self._noting_losses(iter(self._take, None)), [None]):
            if packet is not None and packet.pts is not None and self._entry_pts is not None:
                if packet.pts < self._entry_pts:  # it needs the group of pictures before the entry
                    self.passed += not packet.is_discard
                    continue
                if packet.pts > self._entry_pts:
                    self._entry_pts = None
            if packet is not None and (stamp := self._stamp(packet)) is not None:
                self._in_decoder = [*self._in_decoder[-_MOST_IN_DECODER:], stamp]
            try:
                decoded = self._stream.decode(packet)
            except av.FFmpegError:
                self._damaged += 1
                continue
            for frame in decoded:
                if awaited_pts is not None:
                    if frame.pts != awaited_pts or frame.pict_type != PictureType.I:
                        raise BadKeyframeError
                    awaited_pts = None
                self._damaged += frame.is_corrupt
                yield self.passed, self._time_us(frame), frame
                self.passed += 1
        if awaited_pts is not None:
            raise BadKeyframeError

    def measure(self) -> tuple[int, int]:
        """About how many frames there are and how long they last, without decoding them."""
        count = 0
        for group in self._groups():
            stamps = [stamp for stamp in map(self._stamp, group) if stamp is not None]
            self._in_decoder = stamps if may_stray(stamps) else sorted(stamps)
            count += len(group)
            while self._in_decoder:
                self._timeline.place(self._in_decoder.pop(0), self._stamps_ahead)
        return count, self._timeline.last_us + self._timeline.step_us

    def fault(self, *, truncated: bool = False) -> str | None:
        if self.ends_mid_packet or truncated:
            return f"is cut short after {self.passed} frames"
        if not self.passed:
            return "holds no frame that can be decoded"
        if self._damaged:
            return f"is cut or damaged: {self._damaged} of its frames could not be decoded in full"
        if self._losses:
            return f"is damaged: data is missing from at least {self._losses} of its frames"
        return None

    def _noting_losses(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """The decoder misses half of the gaps in a transport stream. Its counters show them."""
        recent: deque[bool] = deque([False] * _JOIN_PACKETS)
        for packet in packets:
            if packet.is_keyframe:
                recent = deque([False] * _JOIN_PACKETS)
            recent.append(packet.is_corrupt)
            self._losses += recent.popleft()
            yield packet
        self._losses += sum(recent)

    def _time_us(self, frame: av.VideoFrame) -> int:
        if self._bare_step_us is not None:
            return round(self.passed * self._bare_step_us)
        stamp = frame.dts if self._in_decode_order else frame.pts
        if stamp in self._in_decoder:
            # Earlier packets with earlier times would have shown by now, so they gave no frame.
            at, waiting = self._in_decoder.index(stamp), self._in_decoder
            self._in_decoder = [each for each in waiting[:at] if each > stamp] + waiting[at + 1 :]
        return self._timeline.place(stamp, self._stamps_ahead)

    def _stamp(self, packet: Packet) -> int | None:
        return None if packet.is_discard else packet.dts if self._in_decode_order else packet.pts

    def _stamps_ahead(self) -> list[int]:
        """The timestamps to come. Packets are read early for this, and wait undecoded."""
        room = _LOOK_AHEAD_BYTES - sum(packet.size for packet in self._queued)
        while len(self._queued) < self._look_ahead and room > 0:
            if (packet := next(self._unread, None)) is None:
                break
            self._queued.append(packet)
            room -= packet.size
        queued = map(self._stamp, islice(self._queued, self._look_ahead))
        return [*self._in_decoder, *(stamp for stamp in queued if stamp is not None)]

    def _take(self) -> "Packet | None":
        return self._queued.popleft() if self._queued else next(self._unread, None)

    def _groups(self) -> Iterator[list[Packet]]:
        """Each keyframe with the packets that follow it. A very long group comes in parts."""
        group: list[Packet] = []
        while (packet := self._take()) is not None:
            if group and (packet.is_keyframe or len(group) >= 4 * LOOK_AHEAD_FRAMES):
                self._queued.appendleft(packet)
                yield group
                group = []
            else:
                group.append(packet)
        if group:
            yield group

    def _demux(self) -> Iterator[Packet]:
        """Every packet except an incomplete last one."""
        suspect = None
        try:
            for packet in cast(InputContainer, self._stream.container).demux(self._stream):
                if packet.size:
                    if suspect is not None:
                        yield suspect
                    suspect = packet if packet.is_corrupt else None
                    if suspect is None:
                        yield packet
            self.ends_mid_packet = suspect is not None
        except av.FFmpegError:
            self.ends_mid_packet = True
