"""Everything that the service would otherwise download or compile when it first starts."""

import tempfile

from kinesight.assembly.pipeline import Pipeline
from kinesight.service.install import DOWNLOADS
from kinesight.settings import Settings
from kinesight_models import PEOPLE_SAMPLE, fetch

_DETECTION_KEYS = ("model", "size", "score_threshold")


def fill_caches(settings: Settings) -> None:
    for name in DOWNLOADS:
        fetch(name)
    has_event_camera = any(name.lower().startswith("genx320") for name in settings.sources)
    if has_event_camera:
        from kinesight_drivers.events import genx320

        genx320.warm_up()
    settings = Settings.of(
        without_outputs(settings),
        sources=[str(fetch(PEOPLE_SAMPLE))],
        simulate_events=settings.simulate_events or has_event_camera,
        # During an upgrade, the running service has the Edge TPU.
        inference="cpu" if settings.inference == "cpu" else "auto",
        realtime=False,
        loop=False,
        start=0,
        end=None,
    )
    with Pipeline(settings=settings) as pipeline:
        pipeline.warm_up()
    # The tracker's kernels are only compiled when there are people, so use the default detection
    # settings, which are known to find them in the sample.
    detection = {key: Settings.model_fields[key].default for key in _DETECTION_KEYS}
    with tempfile.TemporaryDirectory() as scratch:
        Pipeline(settings=settings, out=[f"{scratch}/drawn.mp4"], detect_every=3, **detection).run()


def without_outputs(settings: Settings) -> Settings:
    """The same stages, without the files and servers that belong to the running service."""
    nowhere = dict.fromkeys(("mqtt", "record_dir", "history", "clip_dir"))
    return Settings.of(settings, out=[], view=False, **nowhere)
