"""Timing the stages of a pipeline on this machine."""

import resource
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kinesight.assembly.pipeline import Pipeline
from kinesight.service.warming import without_outputs
from kinesight.settings import Settings
from kinesight_models import fetch

_SAMPLE = "one-by-one-person-detection.mp4"
_SAMPLE_START_S = 2
_UNTIMED_PACKETS = 5


@dataclass(frozen=True)
class StageTime:
    calls: int
    median_ms: float
    p99_ms: float


@dataclass(frozen=True)
class Timings:
    source: str
    width: int
    height: int
    drivers: dict[str, str]
    results: int
    results_per_s: float
    busy_cores: float
    peak_memory_mb: float
    stages: dict[str, StageTime]
    drops: dict[str, int]


def measure(
    settings: Settings, seconds: float, on_unused: Callable[[dict[str, str]], None] | None = None
) -> Timings:
    """Run the settings' sources, or a sample with people, and write and send nothing."""
    settings = without_outputs(settings)
    if not settings.sources:
        settings = Settings.of(settings, sources=[str(fetch(_SAMPLE))], start=_SAMPLE_START_S)
    pipeline = Pipeline(settings=settings)
    if on_unused:
        on_unused(pipeline.unused)
    samples: defaultdict[str, list[float]] = defaultdict(list)
    results, started, cpu_started = -_UNTIMED_PACKETS, 0.0, 0.0
    with pipeline:
        pipeline.warm_up()
        for packet in pipeline:
            results += 1
            if results == 0:
                pipeline.stats.on_timed = lambda stage, took_s: samples[stage].append(took_s)
                started, cpu_started = time.perf_counter(), time.process_time()
            elapsed_s, cpu_s = time.perf_counter() - started, time.process_time() - cpu_started
            size = packet.width, packet.height
            if results > 0 and elapsed_s >= seconds:
                break
    if results <= 0:
        raise ValueError(
            f"{pipeline.source.name} is too short: give over {_UNTIMED_PACKETS} frames"
        )
    stats = pipeline.stats.snapshot()
    return Timings(
        pipeline.source.name,
        *size,
        drivers=stats.drivers,
        results=results,
        results_per_s=results / elapsed_s,
        busy_cores=cpu_s / elapsed_s,
        peak_memory_mb=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
        stages={stage: _summarise(taken) for stage, taken in samples.items()},
        drops=stats.drops,
    )


def _summarise(seconds: list[float]) -> StageTime:
    median_ms, p99_ms = 1e3 * np.percentile(seconds, [50, 99])
    return StageTime(len(seconds), float(median_ms), float(p99_ms))
