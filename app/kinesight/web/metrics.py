"""The pipeline's state in Prometheus's text format."""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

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
        zones = latest[0].extras.get("zones", {}) if latest else {}
        yield CounterMetricFamily("kinesight_frames", "Frames finished.", now.packets)
        for name, text, value in (
            ("frames_per_second", "The recent frame rate.", now.rate_hz),
            ("idle_seconds", "Time since the last frame.", now.idle_s),
            ("people", "People in the last frame.", len(people)),
            ("viewers", "Open pages.", self._feed.viewers),
        ):
            yield GaugeMetricFamily(f"kinesight_{name}", text, value)

        seconds = {stage: ms / 1e3 for stage, ms in now.stage_ms.items()}
        counts = {name: zone["count"] for name, zone in zones.items()}
        entries = {name: zone["entries"] for name, zone in zones.items()}
        gauge, counter = GaugeMetricFamily, CounterMetricFamily
        yield _labelled(gauge, "stage_seconds", "Recent mean time of a stage.", "stage", seconds)
        yield _labelled(counter, "dropped", "Frames or messages dropped.", "where", now.drops)
        yield _labelled(counter, "errors", "Failures survived.", "where", now.errors)
        yield _labelled(gauge, "zone_people", "People in a zone.", "zone", counts)
        yield _labelled(counter, "zone_entries", "Entries into a zone.", "zone", entries)
        drivers = gauge("kinesight_driver_info", "The drivers in use.", labels=["task", "driver"])
        for job, driver in now.drivers.items():
            drivers.add_metric([job, driver], 1)
        yield drivers


def _labelled(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    name: str,
    text: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"kinesight_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key.encode(errors="replace").decode()], value)
    return family
