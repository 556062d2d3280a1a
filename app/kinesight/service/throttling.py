"""What a Raspberry Pi's firmware says about its power and heat."""

import subprocess
from typing import NamedTuple


class Throttling(NamedTuple):
    under_voltage: bool
    overheated: bool


def throttling() -> Throttling | None:
    """What has happened since boot, or None on a machine that does not say."""
    try:
        answer = subprocess.check_output(
            ["vcgencmd", "get_throttled"], text=True, stderr=subprocess.DEVNULL, timeout=5
        )
        flags = int(answer.partition("=")[2], 16)
    except (OSError, subprocess.SubprocessError, ValueError):
        return None
    # From bit 0: low voltage, capped frequency, throttled, soft heat limit. From 16: in the past.
    flags |= flags >> 16
    under_voltage = bool(flags & 1)
    return Throttling(under_voltage, bool(flags & 0b1000 or (flags & 0b110 and not under_voltage)))
