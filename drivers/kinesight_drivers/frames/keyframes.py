"""Which packet of a video is which frame, worked out without decoding.

A group is a keyframe and the packets stored after it, up to the next keyframe. Groups show in the
order they are stored, so the frames before a group can be counted from its place alone. Only
inside a group do B-frames reorder things, and sorting its timestamps undoes that.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from operator import getitem
from typing import Any, TypeAlias

import av
from av.container import InputContainer
from av.index import IndexEntry

from kinesight_drivers.frames.decoding import DEFAULT_RATE_HZ
from kinesight_drivers.frames.endings import is_truncated
from kinesight_drivers.frames.timeline import (
    MOST_REORDERED_FRAMES,
    Timeline,
    is_bare,
    may_stray,
    usual_step,
)
from kinesight_drivers.frames.video import video_stream

Packets: TypeAlias = "Iterator[av.Packet[Any]]"

# Codecs in which each packet shows exactly one frame. VP8, for one, has packets that show none.
_FRAME_PER_PACKET = {"h264", "hevc", "vp9", "av1", "mpeg2video", "mpeg4", "msmpeg4v3", "ffv1"}
_MPEG4_FILLER_BYTES = 8  # A packet this small may be a "not coded" marker, with no frame.


class NotSeekableError(Exception):
    """The packets do not tell which frame is which: only decoding from the start does."""


@dataclass(slots=True)
class Group:
    position: int
    """The keyframe's place in the file, by which it is recognised after a seek."""
    seek_stamp: int
    first_index: int
    key_pts: int | None = None
    """None until the group's packets have been read."""
    shown_pts: list[int] = field(default_factory=list)


class KeyframeTable:
    """The groups of a file's video stream. Holds no open file."""

    def __init__(self, container: InputContainer) -> None:
        stream = video_stream(container)
        context = stream.codec_context
        self._filler_bytes = _MPEG4_FILLER_BYTES if context.name == "mpeg4" else 0
        if not (context.codec.canonical_name in _FRAME_PER_PACKET or context.codec.intra_only):
            raise NotSeekableError(f"{context.name} may hide frames")
        if container.format.name == "avi" and context.has_b_frames:
            raise NotSeekableError("AVI stores no presentation times")
        if is_bare(stream) and not context.codec.intra_only:
            raise NotSeekableError("it stores no times")
        self._reordered = MOST_REORDERED_FRAMES if context.has_b_frames else 0
        if is_truncated(stream):
            raise NotSeekableError("it is cut short")
        self.groups: list[Group] = []
        self.count = 0
        self.repeats_times = False
        """Whether two frames of a group that was read share a time. They can still be counted."""
        listed = stream.index_entries  # an MP4's header lists every packet
        if "mp4" in container.format.name and 0 < len(listed) == stream.frames:
            self._list_groups(listed)
            # A fragmented MP4 may have more packets than its header lists.
            self.read_group(container, len(self.groups) - 1)
        else:
            self._scan_groups(container)
        if any(a.position >= b.position for a, b in pairwise(self.groups)):
            raise NotSeekableError("its groups are stored out of order")
        self.origin_pts = self.pts_of(container, 0)

    def pts_of(self, container: InputContainer, index: int) -> int:
        group = self.read_group(container, self._number_of(index))
        return group.shown_pts[index - group.first_index]

    def entry_for(self, container: InputContainer, index: int) -> int:
        """The number of the group at which decoding must begin to reach a frame."""
        number = self._number_of(index)
        key_pts = self.read_group(container, number).key_pts
        # An open group begins with frames that refer to the group before it.
        if key_pts is not None and self.pts_of(container, index) >= key_pts:
            return number
        if number == 0:
            raise NotSeekableError("it begins with frames that refer to a missing one")
        return number - 1

    def packets_from(self, container: InputContainer, number: int) -> Packets:
        """The packets from a group's keyframe to the end of the file."""
        stream, wanted = video_stream(container), self.groups[number]
        # Formats differ in where a seek lands, so aim earlier until it is not past the keyframe.
        nearby = self.groups[max(number - 1, 0) : number + 2]
        for stamp in [nearby[-1].seek_stamp - 1, wanted.seek_stamp, nearby[0].seek_stamp - 1]:
            container.seek(stamp, stream=stream)
            packets = (packet for packet in container.demux(stream) if packet.size)
            for packet in packets:
                if packet.pos == wanted.position and packet.is_keyframe:
                    return chain([packet], packets)
                if (packet.pos or 0) > wanted.position:
                    break
        raise NotSeekableError("a seek missed its keyframe")

    def read_group(self, container: InputContainer, number: int) -> Group:
        """A group with its timestamps filled in."""
        group = self.groups[number]
        if group.key_pts is not None:
            return group
        group = replace(group, shown_pts=[])
        following = self.groups[number + 1] if number + 1 < len(self.groups) else None
        stored_dts = []
        for packet in self.packets_from(container, number):
            if following and packet.pos == following.position:
                break
            self._add(group, packet)
            if not packet.is_discard:
                stored_dts.append(packet.dts or 0)
        self._sort(group)
        # An MP4's decoding times always rise, so they show up strays in a group read alone.
        end_dts = following.seek_stamp if following else max(stored_dts, default=0)
        slack = MOST_REORDERED_FRAMES * usual_step([*stored_dts, end_dts])
        if any(not group.seek_stamp - slack <= pts <= end_dts + slack for pts in group.shown_pts):
            raise NotSeekableError("a timestamp strays")
        expected = (following.first_index if following else self.count) - group.first_index
        if len(group.shown_pts) != expected:
            raise NotSeekableError("its packets do not match its header")
        self.repeats_times |= len(set(group.shown_pts)) < expected
        self.groups[number] = group
        return group

    def _number_of(self, index: int) -> int:
        return bisect_right(self.groups, index, key=lambda group: group.first_index) - 1

    def _list_groups(self, entries: Iterable[IndexEntry]) -> None:
        for entry in entries:
            if entry.is_keyframe:
                self.groups.append(Group(entry.pos, entry.timestamp, self.count))
            if not self.groups or entry.size <= self._filler_bytes:
                raise NotSeekableError("some of its packets show no frame")
            self.count += not entry.is_discard
        if not self.count:
            raise NotSeekableError("it shows no frame")

    def _scan_groups(self, container: InputContainer) -> None:
        for packet in container.demux(video_stream(container)):
            if not packet.size:
                continue
            if packet.is_keyframe and packet.pos is not None and packet.pts is not None:
                stamp = packet.pts if packet.dts is None else packet.dts
                self.groups.append(Group(packet.pos, stamp, self.count))
            if not self.groups:
                raise NotSeekableError("it does not begin with a keyframe")
            self._add(self.groups[-1], packet)
            self.count += not packet.is_discard
        for group in self.groups:
            self._sort(group)
        shown = [pts for group in self.groups for pts in group.shown_pts]
        if not shown or any(a >= b for a, b in pairwise(shown)):
            raise NotSeekableError("its timestamps do not rise")
        timeline = Timeline(video_stream(container), DEFAULT_RATE_HZ)
        for index, pts in enumerate(shown, 1):
            timeline.place(
                pts, partial(getitem, shown, slice(index, index + MOST_REORDERED_FRAMES))
            )
        if timeline.repairs:
            raise NotSeekableError("its clock steps")

    def _sort(self, group: Group) -> None:
        """Put a group in the order in which it shows, unless that may not be its times' order."""
        if may_stray(group.shown_pts, self._reordered):
            raise NotSeekableError("a timestamp may stray")
        group.shown_pts.sort()

    def _add(self, group: Group, packet: "av.Packet[Any]") -> None:
        if packet.pts is None or packet.is_corrupt or packet.size <= self._filler_bytes:
            raise NotSeekableError("a packet has no time or no frame")
        if group.key_pts is None:
            group.key_pts = packet.pts
        if not packet.is_discard:
            group.shown_pts.append(packet.pts)
