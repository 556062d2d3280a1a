"""`kinesight run`"""

import gc
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import click

from kinesight.cli.options import (
    SectionedCommand,
    refuse_unused_flags,
    settings_options,
    typed_keys,
)
from kinesight.cli.progress import progress_bar
from kinesight.settings import Settings

if TYPE_CHECKING:
    from kinesight import Pipeline

_log = logging.getLogger(__name__)
_OBJECTS_AT_START = 300_000


@click.command("run", cls=SectionedCommand)
@click.argument("sources", nargs=-1, metavar="SOURCE...")
@settings_options()
def command(settings: Settings) -> None:
    """Find people, corners and event tensors in each SOURCE.

    A SOURCE is a video, an image, a folder of images, an event file (alone or beside one video),
    .npz depth frames, an .mcap recording, - for a pipe, or a camera: camera, picamera[:N],
    imx500[:N], /dev/videoN, rtsp://..., http://... or genx320[:N].
    """
    run_to_end(settings, is_trial={"camera", "sources"} <= typed_keys())


def run_to_end(settings: Settings, *, repeat: bool = False, is_trial: bool = False) -> None:
    """Run with a progress bar and a closing summary. Ctrl-C finishes the files and exits.

    A trial takes the settings of one of a service's cameras, but another source.
    """
    with ExitStack() as starting:
        starting.enter_context(_collecting_seldom())
        from kinesight.assembly.stores import apart_from_service

        settings = apart_from_service(settings, typed_keys(), is_trial=is_trial)
        _run(settings, repeat, on_first_result=starting.close)


def _run(settings: Settings, repeat: bool, on_first_result: Callable[[], None]) -> None:
    from kinesight import Pipeline

    pipeline = Pipeline(settings=settings)
    refuse_unused_flags(pipeline.unused)
    pipeline.playback.repeat = repeat
    shares_terminal = "-" in settings.out and sys.stdout.isatty()
    sightings = most = 0
    first_result = most_movers = None
    with (
        _stop_on_signal(pipeline) as received,
        progress_bar("frames", pipeline.count, hidden=shares_terminal) as advance,
        pipeline,
    ):
        for packet in pipeline:
            if first_result is None:
                first_result = time.perf_counter()
                on_first_result()
            sightings += len(packet.people)
            most = max(most, len(packet.people))
            if "movers" in packet.extras:
                most_movers = max(most_movers or 0, len(packet.extras["movers"]))
            advance()
    if first_result is not None:
        _summarise(pipeline, time.perf_counter() - first_result, sightings, most, most_movers)
    if received:
        sys.exit(128 + received[0])


def _summarise(
    pipeline: "Pipeline", seconds: float, sightings: int, most: int, most_movers: int | None
) -> None:
    stats, settings = pipeline.stats.snapshot(), pipeline.settings
    parts = ["1 frame"]
    if stats.packets > 1:
        parts = [f"{stats.packets} frames at {(stats.packets - 1) / seconds:.1f} fps"]
        if (jit := sys.modules.get("kinesight_drivers.jit")) and jit.has_compiled():
            parts[0] += " while compiling kernels, which later runs reuse"
    if "inference" in stats.drivers or sightings:
        parts.append(f"{sightings} poses, at most {most} in a frame")
    if most_movers is not None:
        parts.append(f"movers: at most {most_movers} at once" if most_movers else "no movers")
    parts += stats.remarks()
    _log.info("; ".join(parts))
    if pipeline.written:
        _log.info("wrote %s", ", ".join(pipeline.written))
    elif not (settings.view or settings.mqtt or settings.record_dir or settings.keeps_events):
        _log.info("nothing was saved: add --out FILE, or --out - to print the results")


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Starting makes many lasting objects, which the garbage collector would visit in vain."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_AT_START)
    try:
        yield
    finally:
        # Together these two move every object to the oldest generation without a visit.
        gc.freeze()
        gc.unfreeze()
        gc.set_threshold(*usual)


@contextmanager
def _stop_on_signal(pipeline: "Pipeline") -> Iterator[list[int]]:
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        if received and number == signal.SIGINT:
            raise KeyboardInterrupt
        received.append(number)
        # A handler runs inside whatever it interrupted, which may hold the locks that stop needs.
        threading.Thread(target=pipeline.stop).start()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # an SSH link that drops, but for nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
