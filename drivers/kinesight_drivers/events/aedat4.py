"""iniVation's AEDAT4 files, through the `aedat` package."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aedat
import numpy as np
from numpy.typing import NDArray

from kinesight_drivers.events.file import Block, EventFile, Hints
from kinesight_drivers.events.layout import EVENT_DTYPE, TRIGGER_DTYPE, Events, make_events

_RISING_EDGE, _FALLING_EDGE, _PULSE = 1, 2, 3
_MAX_HEADER_BYTES = 1 << 20


class Aedat4File(EventFile):
    """The library reads forwards only, so a seek decodes from the start."""

    format = "aedat4"

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        _check_description(path)
        streams = self._decoder().id_to_stream()
        cameras = [stream for stream in streams.values() if stream["type"] == "events"]
        if len(cameras) != 1:
            raise ValueError(f"holds {len(cameras)} event streams, and exactly one is needed")
        self.size = (cameras[0]["width"], cameras[0]["height"])
        self._frame_stream = min(
            (key for key, stream in streams.items() if stream["type"] == "frame"), default=None
        )

    def _decoder(self) -> Any:
        try:
            with _panics_as_errors():
                return aedat.Decoder(self.path)
        except RuntimeError as error:
            raise ValueError(f"is damaged or not AEDAT4 ({error})") from None

    def _packets(self) -> Iterator[dict[str, Any]]:
        decoder = self._decoder()
        try:
            with _panics_as_errors():
                yield from decoder
        except RuntimeError as error:
            self.damage = f"a packet cannot be read ({error})"

    def blocks(self, from_us: int | None = None) -> Generator[Block, None, None]:
        for packet in self._packets():
            if "events" in packet:
                found = packet["events"]
                yield Block(make_events(found["x"], found["y"], found["on"], found["t"]), 0.0)
            elif "triggers" in packet:
                yield Block(np.empty(0, EVENT_DTYPE), 0.0, _external(packet["triggers"]))

    def frames(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        if self._frame_stream is None:
            return
        stream = self._decoder().id_to_stream()[self._frame_stream]
        for packet in self._packets():
            if packet["stream_id"] == self._frame_stream:
                yield packet["frame"]["t"], _full_frame(packet["frame"], stream)


def _check_description(path: Path) -> None:
    """Check that the header's XML is UTF-8, because otherwise the library aborts the process."""
    with path.open("rb") as file:
        header = file.read(_MAX_HEADER_BYTES)
    start = header.find(b"<dv")
    if not header.startswith(b"#!AER-DAT4.0") or start < 0:
        raise ValueError("is damaged or not AEDAT4")
    try:
        header[start : start + int.from_bytes(header[start - 4 : start], "little")].decode()
    except UnicodeDecodeError:
        raise ValueError("is damaged: the description of its streams is not text") from None


@contextmanager
def _panics_as_errors() -> Iterator[None]:
    """Turn the library's Rust panics into ordinary errors.

    It panics on some damaged files, and the panic's class is not an `Exception` and cannot be
    imported.
    """
    try:
        yield
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        raise RuntimeError(str(error)) from None


def _external(found: Events) -> Events:
    """The signals on the input pin, without the camera's own marks for frames and exposures."""
    found = found[np.isin(found["source"], (_RISING_EDGE, _FALLING_EDGE, _PULSE))]
    triggers = np.zeros(len(found), TRIGGER_DTYPE)
    triggers["t"] = found["t"]
    triggers["p"] = found["source"] != _FALLING_EDGE
    return triggers


def _full_frame(frame: dict[str, Any], stream: dict[str, Any]) -> NDArray[np.uint8]:
    """Put a region of interest in its place, so that its pixels line up with the events."""
    pixels = frame["pixels"]
    pixels = pixels[..., :3] if pixels.ndim == 3 else pixels
    full = np.zeros((stream["height"], stream["width"], *pixels.shape[2:]), np.uint8)
    top, left = frame["offset_y"], frame["offset_x"]
    full[top : top + len(pixels), left : left + pixels.shape[1]] = pixels >> 8 * (
        pixels.itemsize - 1
    )
    return full
