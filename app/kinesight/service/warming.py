"""Everything that the service would otherwise download or compile when it first starts."""

import tempfile

from kinesight.pipeline.runner import Pipeline
from kinesight.settings import Settings
from kinesight_models import MANIFEST, fetch

_SAMPLE = "face-demographics-walking.gif"


def fill_caches(settings: Settings) -> None:
    # All of them, since an Edge TPU may be plugged in later, or a setting changed.
    for name in MANIFEST:
        if name.endswith(".tflite"):
            fetch(name)
    has_event_camera = any(name.lower().startswith("genx320") for name in settings.sources)
    if has_event_camera:
        from kinesight_drivers.events import genx320

        genx320.warm_up()
    # Real people take the tracker down paths that the pipeline's own warm-up does not.
    with tempfile.TemporaryDirectory() as scratch:
        pipeline = Pipeline(
            fetch(_SAMPLE),
            settings=on_its_own(settings),
            out=[f"{scratch}/drawn.mp4"],
            simulate_events=settings.simulate_events or has_event_camera,
            # During an upgrade, the running service has the Edge TPU.
            inference="cpu" if settings.inference == "cpu" else "auto",
            detect_every=2,
            realtime=False,
            loop=False,
            start=0,
            end=None,
        )
        pipeline.warm_up()
        pipeline.run()


def on_its_own(settings: Settings) -> Settings:
    """The same stages, without the files and servers that belong to the running service."""
    return Settings.of(settings, out=[], view=False, mqtt=None, record_dir=None)
