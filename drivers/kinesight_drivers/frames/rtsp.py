"""Network cameras."""

import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from kinesight_drivers.camera import CapturedFrame, RemoteClock, Request
from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.video import LENIENT_METADATA
from kinesight_drivers.urls import escaped, public_name

_OPTIONS = {
    "rtsp_transport": "tcp",  # UDP loses parts of pictures on Wi-Fi.
    "allowed_media_types": "video",
    "probesize": "32",  # Probe as little as possible, because data read while probing adds latency.
    "fpsprobesize": "0",
}
_LATE_NS = 250_000_000
_MAX_BACKLOG = 1000
_MAX_UNDECODED = 600
"""The limit on consecutive undecoded packets, above any camera's keyframe interval."""


class _Arrival(NamedTuple):
    packet: "av.Packet[Any]"
    at_ns: int


def shots(url: str, request: Request) -> Generator[CapturedFrame, None, None]:
    name, (first_s, later_s) = public_name(url), request.timeouts
    try:
        with av.open(
            escaped(url), options=_OPTIONS, timeout=(first_s, later_s), **LENIENT_METADATA
        ) as container:
            if not container.streams.video:
                raise OSError(f"{name} has no video")
            yield from _decode(container, name)
    except av.FFmpegError as error:
        # FFmpeg's message contains the whole address, including the password.
        cause = "no answer in time" if isinstance(error, av.ExitError) else error.strerror
        raise OSError(f"{name}: {cause}") from None
    raise OSError(f"{name} ended its stream")


def _decode(container: InputContainer, name: str) -> Generator[CapturedFrame, None, None]:
    stream = container.streams.video[0]
    # Frame threading would add one frame of latency for each thread.
    stream.codec_context.thread_type = "SLICE"
    clock, undecoded = RemoteClock(), 0
    with _Backlog(container.demux(stream)) as backlog:
        for packet, at_ns in backlog:
            if (undecoded := undecoded + 1) > _MAX_UNDECODED:
                raise OSError(f"{name} sends video that cannot be decoded")
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                continue  # We joined between two key frames.
            for frame in frames:
                undecoded = 0
                sent_ns = at_ns if frame.pts is None else round(frame.time * 1e9)
                captured_ns = sent_ns + clock.offset_ns(sent_ns, at_ns)
                yield CapturedFrame(DecodedFrame(frame), captured_ns, backlog.take_skipped())


class _Backlog:
    """Empties the socket on a thread, so that a slow decoder can skip to the newest key frame."""

    def __init__(self, packets: "Iterator[av.Packet[Any]]") -> None:
        self._waiting: deque[_Arrival] = deque()
        self._changed = threading.Condition()
        self._over = False
        self._skipped = 0
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._read, args=[packets], name="rtsp", daemon=True)

    def __enter__(self) -> "_Backlog":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over = True
        self._thread.join()

    def __iter__(self) -> Iterator[_Arrival]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._over)
                if not self._waiting:
                    break
                arrival = self._waiting.popleft()
            yield arrival
        if self._error:
            raise self._error

    def take_skipped(self) -> int:
        with self._changed:
            skipped, self._skipped = self._skipped, 0
        return skipped

    def _read(self, packets: "Iterator[av.Packet[Any]]") -> None:
        try:
            for packet in packets:
                if self._over or len(self._waiting) > _MAX_BACKLOG:
                    break
                now_ns = time.monotonic_ns()
                with self._changed:
                    late = self._waiting and now_ns - self._waiting[0].at_ns > _LATE_NS
                    if late and packet.is_keyframe:
                        self._skipped += len(self._waiting)
                        self._waiting.clear()
                    self._waiting.append(_Arrival(packet, now_ns))
                    self._changed.notify()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._over = True
                self._changed.notify()
