"""How many cores this process may keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path

_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """The cores in the affinity mask, or fewer in a container with a CPU quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):  # no such file, or "max" for no quota
        allowed_us, period_us = map(int, _QUOTA.read_text().split())
        return min(cores, math.ceil(allowed_us / period_us))
    return cores
