"""Network cameras: RTSP, and MJPEG, HLS or single pictures over HTTP."""

import errno
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Discard

from kinesight_drivers import tls
from kinesight_drivers.camera import CapturedFrame, LoginRefusedError, RemoteClock, Request
from kinesight_drivers.frames.decoded import DecodedFrame
from kinesight_drivers.frames.timeline import is_bare
from kinesight_drivers.frames.video import LENIENT_METADATA, video_stream
from kinesight_drivers.urls import escaped, public_name

_RTSP_OPTIONS = {
    "rtsp_transport": "tcp",  # UDP loses parts of pictures on Wi-Fi.
    "allowed_media_types": "video",
    "probesize": "32",  # Probe as little as possible, because data read while probing adds latency.
    "fpsprobesize": "0",
}
_HTTP_OPTIONS = {
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "live_start_index": "-2",  # One segment in hand bridges the wait for the next.
}
_VERIFIES_SEGMENTS = int(av.__version__.partition(".")[0]) >= 19
"""An older FFmpeg fetches a playlist's segments, and sends the login, with no verification."""
_SEGMENT_WAIT_S = 15.0
"""An HLS camera is silent while it records a segment, which may last 10 s."""
_SNAPSHOT_PAUSE_S = 0.2
_LONGEST_STEP_S = 10.0
_LATE_NS = 250_000_000
_MAX_BACKLOG = 1000
_MAX_UNDECODED = 600
"""The limit on consecutive undecoded packets, above any camera's keyframe interval."""


class _Arrival(NamedTuple):
    packet: "av.Packet[Any]"
    at_ns: int


def shots(url: str, request: Request) -> Generator[CapturedFrame, None, None]:
    name, url = public_name(url), escaped(url)
    security = tls.ffmpeg_options(url, request.ca_file, request.timeouts.first_s)
    refuses_playlists = url.startswith("https") and not _VERIFIES_SEGMENTS
    if refuses_playlists:
        security["format_whitelist"] = ",".join(av.formats_available - {"hls", "dash"})
    try:
        while True:
            with _open(url, request, security) as container:
                if not container.streams.video:
                    raise OSError(f"{name} has no video")
                kind, is_http = container.format.name, url.startswith("http")
                is_snapshot = kind == "image2" or kind.endswith("_pipe")
                has_end = is_http and bool(container.duration) and not is_snapshot
                yield from _decode(container, name, paced=has_end or kind == "hls")
            if has_end:
                return
            if not is_snapshot:
                raise OSError(f"{name} ended its stream")
            time.sleep(_SNAPSHOT_PAUSE_S)
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError) as error:
        raise LoginRefusedError(f"{name}: {error.strerror}: check the user and password") from None
    except av.FFmpegError as error:
        # FFmpeg's message contains the whole address, including the password.
        cause = error.strerror
        if isinstance(error, av.ExitError):
            cause = "no answer in time"
        elif refuses_playlists and error.errno == errno.EINVAL:
            cause = "the segments of HLS over https can be verified only with PyAV 19 or later"
        elif isinstance(error, av.InvalidDataError) and request.ca_file and ".m3u8" in url:
            cause = "its segments cannot be read: FFmpeg applies camera_ca to the playlist only"
        elif isinstance(error, av.InvalidDataError):
            cause = "it sends something that is not video: check the path"
        elif error.errno == errno.EIO:
            cause = tls.explain_failure(url, request.ca_file, request.timeouts.first_s) or cause
        raise OSError(f"{name}: {cause}") from None


def _open(url: str, request: Request, security: dict[str, str]) -> InputContainer:
    def open_with(timeouts: tuple[float, float]) -> InputContainer:
        options = security | (_RTSP_OPTIONS if url.startswith("rtsp") else _HTTP_OPTIONS)
        container: InputContainer = av.open(
            url, "r", options=options, timeout=timeouts, **LENIENT_METADATA
        )
        return container

    first_s, later_s = request.timeouts
    if ".m3u8" not in url.lower():
        container = open_with((first_s, later_s))
        if container.format.name != "hls":
            return container
        container.close()
    return open_with((max(first_s, _SEGMENT_WAIT_S), max(later_s, _SEGMENT_WAIT_S)))


def _at_own_pace(packets: "Iterator[av.Packet[Any]]") -> "Iterator[av.Packet[Any]]":
    """Video that comes seconds at a time would otherwise be dropped but for its newest frames."""
    zero_s = None
    for packet in packets:
        if packet.dts is not None and packet.time_base:
            sent_s, now_s = float(packet.dts * packet.time_base), time.monotonic()
            if zero_s is None or not -1 < zero_s + sent_s - now_s < _LONGEST_STEP_S:
                zero_s = now_s - sent_s
            time.sleep(max(0, zero_s + sent_s - now_s))
        yield packet


def _decode(
    container: InputContainer, name: str, *, paced: bool
) -> Generator[CapturedFrame, None, None]:
    stream = video_stream(container)
    if container.format.name == "hls":  # Other renditions are then not downloaded.
        for other in container.streams:
            other.discard = Discard.default if other is stream else Discard.all
    # Frame threading would add one frame of latency for each thread.
    stream.codec_context.thread_type = "SLICE"
    clock, undecoded, has_times = RemoteClock(), 0, not is_bare(stream)
    packets = container.demux(stream)
    with _Backlog(_at_own_pace(packets) if paced else packets) as backlog:
        for packet, at_ns in backlog:
            if (undecoded := undecoded + 1) > _MAX_UNDECODED:
                raise OSError(f"{name} sends video that cannot be decoded")
            try:
                frames = stream.decode(packet)
            except av.InvalidDataError:
                continue  # We joined between two key frames.
            for frame in frames:
                undecoded = 0
                sent_ns = round(frame.time * 1e9) if has_times and frame.time is not None else at_ns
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
        self._thread = threading.Thread(
            target=self._read, args=[packets], name="camera", daemon=True
        )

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
