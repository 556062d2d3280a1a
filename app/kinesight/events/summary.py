"""What is in a recording, from one pass over it."""

from typing import Any

import numpy as np

from kinesight.core.files import readable_name
from kinesight.events.reader import EventReader


def summarise(reader: EventReader) -> dict[str, Any]:
    """Summarise a recording. `reader` must be at its start, and have `keep_triggers` set."""
    count = on = steps_back = triggers = 0
    max_x = max_y = -1
    first_us = last_us = previous_us = reader.first_us or 0
    for events in reader:
        times = events["t"]
        count += len(events)
        on += int(np.count_nonzero(events["p"]))
        max_x, max_y = max(max_x, int(events["x"].max())), max(max_y, int(events["y"].max()))
        first_us, last_us = min(first_us, int(times.min())), max(last_us, int(times.max()))
        steps_back += int(np.count_nonzero(times[1:] < times[:-1]) + (times[0] < previous_us))
        previous_us = int(times[-1])
        triggers += len(reader.take_triggers())
    width, height = reader.stated_size or (max_x + 1, max_y + 1)
    duration_s = (last_us - first_us) / 1e6
    return {
        "file": readable_name(reader.path),
        "format": reader.file.format,
        "stream": reader.file.stream,
        "streams": reader.file.streams,
        "assumed": reader.file.assumed,
        "width": width,
        "height": height,
        "size_stated": reader.stated_size is not None,
        "events": count,
        "on": on,
        "off": count - on,
        "first_us": first_us if count else None,
        "last_us": last_us if count else None,
        "duration_s": duration_s,
        "events_per_s": round(count / duration_s) if duration_s else None,
        "max_x": max_x if count else None,
        "max_y": max_y if count else None,
        "steps_back": steps_back,
        "triggers": triggers + len(reader.take_triggers()),
        "frames": reader.file.count_frames(),
        "cut": reader.damage is not None,
    }
