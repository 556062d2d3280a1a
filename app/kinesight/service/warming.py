"""Everything that the service would otherwise download or compile when it first starts."""

from kinesight.pipeline.runner import Pipeline
from kinesight.settings import Settings
from kinesight_drivers.events import genx320
from kinesight_models import MANIFEST, fetch

_SAMPLE = "face-demographics-walking.gif"


def fill_caches(settings: Settings) -> None:
    # All of them, since an Edge TPU may be plugged in later, or a setting changed.
    for name in MANIFEST:
        if name.endswith(".tflite"):
            fetch(name)
    # Compiling depends on the stages, and not on the files and servers that only the service has.
    settings = Settings.of(settings, out=[], view=False, mqtt=None, record_dir=None)
    has_event_camera = any(name.lower().startswith("genx320") for name in settings.sources)
    if has_event_camera:
        genx320.warm_up()
    # Real people take the tracker down paths that noise does not.
    Pipeline(
        fetch(_SAMPLE),
        settings=settings,
        simulate_events=settings.simulate_events or has_event_camera,
        realtime=True,
        loop=False,
        start=0,
        end=None,
    ).run()
