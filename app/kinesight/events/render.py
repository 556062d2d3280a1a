"""A recording as a video or a picture."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from kinesight.core.files import atomic_path, check_output
from kinesight.events.processing import WindowProcessor
from kinesight.events.reader import EventReader
from kinesight.events.viz import Pixels
from kinesight.events.windows import Windows, open_reader, span_us
from kinesight.settings.events import EventSettings
from kinesight.settings.output import OutputSettings, refuse_if_private


def render_events(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str],
    settings: EventSettings | None = None,
    *,
    start_s: float = 0,
    end_s: float | None = None,
    speed: float = 1,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> int:
    """Draw each window into an .mp4, or the one at `start_s` as a .png or .jpg; return how many.

    A video plays at `speed` times real time. A picture with an `end_s` shows
    everything from `start_s` to there.
    """
    refuse_if_private(settings, f"{out} would show events")
    settings = EventSettings.of(settings, **options)
    speed = OutputSettings.of(speed=speed).speed
    path, out = Path(path), Path(out)
    is_video = out.suffix.lower() == ".mp4"
    if not is_video and out.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise ValueError(f"{out}: events are drawn to .mp4, .png or .jpg")
    check_output(out, [path])
    length_us = span_us(start_s, end_s)
    window_us = length_us if length_us and not is_video else round(1000 * settings.window_ms)

    with open_reader(path, settings) as reader, atomic_path(out) as partial:
        windows = Windows.from_second(reader, start_s, window_us)
        pictures = _pictures(reader, windows, settings, length_us)
        if not is_video:
            from kinesight_drivers.frames.images import write_image

            write_image(partial, next(pictures)[1])
            return 1
        from kinesight_drivers.frames.writer import VideoWriter

        count = 0
        with closing(VideoWriter(partial)) as video:
            for t_us, picture in pictures:
                count += 1
                video.write(picture, round(t_us / speed))
                if progress:
                    progress(reader.progress)
        return count


def _pictures(
    reader: EventReader, windows: Windows, settings: EventSettings, length_us: int | None
) -> Iterator[tuple[int, Pixels]]:
    height, width = reader.get_size()
    process = WindowProcessor(settings, width, height)
    origin_us = reader.current_time
    for _, start_us, end_us, events in windows.without_long_silences():
        if length_us is not None and start_us - origin_us >= length_us:
            return
        yield end_us, process(events, start_us, end_us).picture()
