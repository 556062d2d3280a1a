"""Finding Video4Linux nodes and streaming their buffers, for frame and event cameras alike."""

import errno
import mmap
import select
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from linuxpy.video import device as v4l2

from kinesight_drivers.camera import Timeouts, timeout_error

SYSFS = Path("/sys/class/video4linux")
CAPTURE = v4l2.BufferType.VIDEO_CAPTURE

_ADVICE = {
    errno.ENOENT: "no such camera; `kinesight doctor` lists those there are",
    errno.EACCES: "not allowed; run `sudo adduser $USER video` and log in again",
    errno.EBUSY: "in use by another program",
    errno.ENODEV: "unplugged",
    errno.ENOTTY: "not a camera",
}


class Buffer(NamedTuple):
    memory: mmap.mmap
    """Valid until the next buffer is asked for. A slice of it is a copy."""
    used_bytes: int
    captured_ns: int
    arrived_ns: int
    lost_before: int
    """How many buffers are missing between the last one and this."""


def nodes(prefix: str) -> dict[str, str]:
    """The kernel's name for each `/dev/<prefix>N`, in order of N."""
    folders = sorted(SYSFS.glob(f"{prefix}[0-9]*"), key=lambda p: (len(p.name), p.name))
    return {f"/dev/{each.name}": (each / "name").read_text().strip() for each in folders}


@contextmanager
def opened(path: str) -> Iterator[v4l2.Device]:
    """The open node. A failure in the block names it, and what to do."""
    try:
        with v4l2.Device(path) as device:
            yield device
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, _ADVICE.get(error.errno, error.strerror), path) from None


def buffers(device: v4l2.Device, count: int, timeouts: Timeouts) -> Generator[Buffer, None, None]:
    """Stream in the node's current format, skipping buffers that the driver flags as corrupt."""
    kind = v4l2.Memory.MMAP
    with ExitStack() as stack:
        granted = device.request_buffers(CAPTURE, kind, count).count
        maps = [
            stack.enter_context(
                v4l2.mmap_from_buffer(device, device.query_buffer(CAPTURE, kind, i))
            )
            for i in range(granted)
        ]
        device.enqueue_buffers(CAPTURE, kind, granted)
        device.stream_on(CAPTURE)
        stack.callback(_stop, device)
        readiness = select.poll()
        readiness.register(device, select.POLLIN)
        wait_s = timeouts.first_s
        deadline = time.monotonic() + wait_s
        expected = None
        while (left_s := deadline - time.monotonic()) > 0 and readiness.poll(1000 * left_s):
            taken = device.dequeue_buffer(CAPTURE, kind)
            if taken.bytesused and not taken.flags & v4l2.BufferFlag.ERROR:
                now_ns = time.monotonic_ns()
                lost = max(taken.sequence - expected, 0) if expected else 0
                memory = maps[taken.index]
                yield Buffer(memory, taken.bytesused, _captured_ns(taken, now_ns), now_ns, lost)
                wait_s, expected = timeouts.later_s, taken.sequence + 1
                deadline = time.monotonic() + wait_s
            device.enqueue_buffer(CAPTURE, kind, 0, taken.index)
        raise timeout_error(device.filename, wait_s)


def _captured_ns(taken: v4l2.raw.v4l2_buffer, now_ns: int) -> int:
    stamp_ns: int = taken.timestamp.secs * 1_000_000_000 + taken.timestamp.usecs * 1000
    # Virtual cameras pass on their writer's timestamp, which may be wall-clock time or zero.
    return stamp_ns if 0 <= now_ns - stamp_ns < 2_000_000_000 else now_ns


def _stop(device: v4l2.Device) -> None:
    with suppress(OSError):  # An unplugged node refuses every call.
        device.stream_off(CAPTURE)
