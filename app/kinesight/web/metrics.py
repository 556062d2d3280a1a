"""The cameras' state in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from numbers import Real

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kinesight.core.fields import Field
from kinesight.core.health import Monitored
from kinesight.core.packet import Packet
from kinesight.core.stats import Snapshot
from kinesight.web.feed import Feed


def metrics_text(cameras: Mapping[str, Monitored], feeds: Mapping[str, Feed]) -> bytes:
    """The process's metrics, and each camera's. A named camera's have the label `camera`."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_CameraCollector(cameras, feeds))
    return generate_latest(registry)


class _CameraCollector(Collector):
    def __init__(self, cameras: Mapping[str, Monitored], feeds: Mapping[str, Feed]) -> None:
        self._cameras = cameras
        self._feeds = feeds

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for name, camera in self._cameras.items():
            label = {"camera": name} if name else {}
            for family in _camera_metrics(camera, self._feeds.get(name)):
                samples, family.samples = family.samples, []
                families.setdefault(family.name, family).samples += (
                    sample._replace(labels={**sample.labels, **label}) for sample in samples
                )
        yield from families.values()


def _camera_metrics(camera: Monitored, feed: Feed | None) -> Iterator[Metric]:
    """What is not known, such as the count before the first result, has no value."""
    gauge, health, run = GaugeMetricFamily, camera.health(), camera.run
    yield gauge("kinesight_healthy", "Whether /healthz passes.", health.is_good)
    failing = dict.fromkeys(health.failing, 1)
    yield _labelled(gauge, "failing", "Parts that fail at present.", "where", failing)
    if run:
        yield from _run_metrics(run.stats.snapshot())
    if feed:
        yield gauge("kinesight_viewers", "Open pages.", feed.viewers)
    if feed and (latest := feed.latest):
        for name, count in latest[0].counts.items():
            yield gauge(f"kinesight_{name}", f"{name.title()} in the last frame.", count)
        for field in latest[0].fields.published:
            yield from _field_metrics(field, latest[0])


def _run_metrics(now: Snapshot) -> Iterator[Metric]:
    gauge, counter = GaugeMetricFamily, CounterMetricFamily
    yield counter("kinesight_frames", "Frames finished.", now.packets)
    yield gauge("kinesight_frames_per_second", "The recent frame rate.", now.rate_hz)
    yield gauge("kinesight_idle_seconds", "Time since the last frame.", now.idle_s)
    seconds = {stage: ms / 1e3 for stage, ms in now.stage_ms.items()}
    yield _labelled(gauge, "stage_seconds", "Recent mean time of a stage.", "stage", seconds)
    yield _labelled(counter, "dropped", "Frames or messages dropped.", "where", now.drops)
    yield _labelled(counter, "errors", "Failures survived.", "where", now.errors)
    drivers = gauge("kinesight_driver_info", "The drivers in use.", labels=["task", "driver"])
    for job, driver in now.drivers.items():
        drivers.add_metric([job, driver], 1)
    yield drivers


def _field_metrics(field: Field, packet: Packet) -> Iterator[Metric]:
    """A number is a value. Text is the label `value` of a 1. Anything else has no metric."""
    families: dict[str, Metric] = {}
    for reading, row, value in field.samples(packet):
        if reading.kind == "flag" and reading.key:
            continue  # It only says whether another reading is above zero.
        name = f"kinesight_{field.row_name or 'frame'}_{reading.name}"
        kind, suffix = ("counter", "_total") if reading.kind == "total" else ("gauge", "")
        labels = {} if row is None else {field.row_name or "": _encodable(row)}
        if isinstance(value, str):
            labels["value"], value = _encodable(value), 1
        if isinstance(value, Real | np.bool_):
            family = families.setdefault(name, Metric(name, reading.description, kind))
            family.add_sample(name + suffix, labels, float(value))
    yield from families.values()


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _labelled(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    text: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"kinesight_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([_encodable(key)], value)
    return family
