"""The pipeline's state in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from numbers import Real

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kinesight.core.fields import Field
from kinesight.core.packet import Packet
from kinesight.core.stats import Stats
from kinesight.web.feed import Feed


def make_registry(stats: Stats, feed: Feed) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_PipelineCollector(stats, feed))
    return registry


class _PipelineCollector(Collector):
    def __init__(self, stats: Stats, feed: Feed) -> None:
        self._stats = stats
        self._feed = feed

    def collect(self) -> Iterator[Metric]:
        now, latest = self._stats.snapshot(), self._feed.latest
        people = latest[0].people if latest else []
        yield CounterMetricFamily("kinesight_frames", "Frames finished.", now.packets)
        for name, text, value in (
            ("frames_per_second", "The recent frame rate.", now.rate_hz),
            ("idle_seconds", "Time since the last frame.", now.idle_s),
            ("people", "People in the last frame.", len(people)),
            ("viewers", "Open pages.", self._feed.viewers),
        ):
            yield GaugeMetricFamily(f"kinesight_{name}", text, value)

        seconds = {stage: ms / 1e3 for stage, ms in now.stage_ms.items()}
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        yield _labelled(gauge, "stage_seconds", "Recent mean time of a stage.", "stage", seconds)
        yield _labelled(counter, "dropped", "Frames or messages dropped.", "where", now.drops)
        yield _labelled(counter, "errors", "Failures survived.", "where", now.errors)
        if latest:
            for field in latest[0].fields.published:
                yield from _field_metrics(field, latest[0])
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
