"""The jobs that a batch can run on each file."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from kinesight.batch.ledger import content_digest
from kinesight.settings import Section, Settings, SettingsError
from kinesight.settings.clips import ClipSettings
from kinesight.settings.events import PIPELINE_ONLY_KEYS, EventSettings
from kinesight.settings.falls import FallSettings
from kinesight.settings.features import FeatureSettings
from kinesight.settings.output import refuse_if_private
from kinesight.settings.pose import PoseSettings
from kinesight.settings.source import SourceSettings
from kinesight.settings.sparse import READING_KEYS, SparseSettings
from kinesight.settings.tracking import TrackingSettings
from kinesight.settings.zones import ZoneSettings
from kinesight_drivers.event_suffixes import EVENT_SUFFIXES
from kinesight_drivers.frames.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES

if TYPE_CHECKING:
    from kinesight.core.packet import Packet
    from kinesight.pose import PoseDetector

Processor: TypeAlias = Callable[[Path, str, Path], int]
"""Takes an input, the name to record for it and an empty folder. Returns how many units it made."""


def _keys_of(*sections: type[Section]) -> frozenset[str]:
    return frozenset(key for section in sections for key in section.model_fields)


def _script(plugin: str) -> Path | None:
    return Path(plugin).expanduser().absolute() if plugin.endswith(".py") else None


class Job(ABC):
    """A job's description. It is sent to every worker, so it holds settings and no open resources.

    Only the settings listed in `keys` are used. A settings file shared with the service may also
    name a camera, a broker or outputs, and a batch must ignore those.
    """

    name: str
    unit: ClassVar[str]
    keys: ClassVar[frozenset[str]]
    known_formats: ClassVar[Sequence[str]]
    """The first is the default."""
    suffixes: Collection[str]

    def __init__(
        self, settings: Settings | None = None, *, formats: Sequence[str] = (), **options: Any
    ) -> None:
        settings = Settings.of(settings, **options)
        self._keys = self.keys | {"threads", "privacy"}
        if unused := sorted(options.keys() - self._keys):
            raise SettingsError(f"{', '.join(unused)}: not a setting of a batch of {self.name}")
        given = {key: getattr(settings, key) for key in self._keys & settings.model_fields_set}
        # Workers may have another working directory.
        paths = {key: value.absolute() for key, value in given.items() if isinstance(value, Path)}
        plugins = [_script(each) or each for each in given.get("plugins", ())]
        self.settings = Settings.of(**given | paths | {"plugins": list(map(str, plugins))})
        chosen = {each.lower().removeprefix(".") for each in formats or self.known_formats[:1]}
        if not chosen <= set(self.known_formats):
            raise SettingsError(f"the formats of {self.name} are {', '.join(self.known_formats)}")
        self.formats = sorted(chosen)

    def can_use(self, path: Path) -> bool:
        """Whether a file with one of `suffixes` holds what the job works on."""
        return True

    def fingerprint(self) -> str:
        """A digest of all that decides the outputs. Models and plugins count by their content."""
        described = json.dumps(self._description(), sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()

    @abstractmethod
    def start(self, threads: int) -> AbstractContextManager[Processor]:
        """Load what every file needs."""

    def _description(self) -> dict[str, Any]:
        values = self.settings.model_dump(mode="json", include={*self._keys} - {"threads"})
        for key in values:
            if isinstance(path := getattr(self.settings, key), Path):
                values[key] = content_digest(path)
        scripts = filter(None, map(_script, self.settings.plugins))
        values["plugin scripts"] = list(map(content_digest, scripts))
        return {"release": version("kinesight"), "formats": self.formats, "settings": values}


class PoseJob(Job):
    """What `kinesight run` writes, for each video, image or recording."""

    name = "poses"
    unit = "frames"
    keys = _keys_of(
        SourceSettings,
        PoseSettings,
        TrackingSettings,
        FeatureSettings,
        EventSettings,
        SparseSettings,
        ZoneSettings,
        FallSettings,
    ) - {"sources", "fps", "event_offset_ms"} | {
        "record_frames",
        "record_quality",
        "camera_rotation",
    }
    known_formats = ("jsonl", "csv", "mot", "mp4", "mcap")
    suffixes = VIDEO_SUFFIXES | IMAGE_SUFFIXES | {".mcap"}

    @contextmanager
    def start(self, threads: int) -> Iterator[Processor]:
        from kinesight.assembly.pipeline import Pipeline

        settings = Settings.of(self.settings, threads=threads)
        recorded = Settings.of(self.settings, threads=None)

        def process(path: Path, name: str, folder: Path) -> int:
            def make_portable(packet: "Packet") -> None:
                """Keep the input's full path and the thread count out of the outputs."""
                packet.source, packet.settings = name, recorded

            out = [str(folder / f"{path.name}.{ending}") for ending in self.formats]
            pipeline = Pipeline(
                path, settings=settings, out=out, stages=[make_portable], detector=detector
            )
            pipeline.run()
            return pipeline.stats.packets

        with _detector(settings) as detector:
            yield process


class TensorJob(Job):
    """What `kinesight events tensors` writes, for each event recording."""

    name = "tensors"
    unit = "tensors"
    keys = _keys_of(EventSettings) - PIPELINE_ONLY_KEYS | {"start", "end"}
    known_formats = ("h5",)
    suffixes = EVENT_SUFFIXES

    def __init__(self, settings: Settings | None = None, **options: Any) -> None:
        super().__init__(settings, **options)
        refuse_if_private(self.settings, "tensors would hold events")

    def can_use(self, path: Path) -> bool:
        from kinesight_drivers.events.contents import holds_events

        return holds_events(path)

    @contextmanager
    def start(self, threads: int) -> Iterator[Processor]:
        from kinesight.events import write_tensors
        from kinesight.events.registry import TensorMaker

        settings = self.settings
        # Refuse an unknown name now, not for every file.
        TensorMaker(settings.tensor or "histo", 1, 1, settings)

        def process(path: Path, name: str, folder: Path) -> int:
            out = folder / f"{path.name}.h5"
            shape = write_tensors(path, out, settings, start_s=settings.start, end_s=settings.end)
            return shape[0] // settings.tensor_bins

        yield process


class ClipJob(Job):
    """What `kinesight clips` writes. Keywords are those of `ClipSettings` and the pipeline's."""

    unit = "clips"
    keys = _keys_of(PoseSettings, TrackingSettings) - {"poses", "track"} | {
        *READING_KEYS,
        "camera_rotation",
        "window_ms",
        "plugins",
    }
    known_formats = ("npz", "jpg", "png")

    def __init__(
        self, settings: Settings | None = None, *, plan: ClipSettings | None = None, **options: Any
    ) -> None:
        own = {key: options.pop(key) for key in options.keys() & ClipSettings.model_fields.keys()}
        self.plan = plan = ClipSettings.of(plan, **own)
        self.name = "pose clips" if plan.kind == "poses" else "clips"
        super().__init__(settings, **options)
        if self.settings.privacy and plan.kind != "poses":
            raise SettingsError("privacy lets only skeletons out: choose the kind poses")
        self.suffixes = {
            None: VIDEO_SUFFIXES | EVENT_SUFFIXES,
            "video": VIDEO_SUFFIXES | {".mcap"},
            "events": EVENT_SUFFIXES,
            "poses": VIDEO_SUFFIXES | {".mcap"},
        }[plan.kind]

    def can_use(self, path: Path) -> bool:
        from kinesight_drivers.events.contents import holds_events, holds_frames

        if self.plan.kind is None and path.suffix.lower() == ".mcap":
            return holds_frames(path) or holds_events(path)
        if self.plan.kind == "video":
            return holds_frames(path)
        return self.plan.kind == "poses" or holds_events(path)

    @contextmanager
    def start(self, threads: int) -> Iterator[Processor]:
        from kinesight.batch.clip_plan import cut_clips, save_clip

        settings = Settings.of(self.settings, threads=threads)

        def process(path: Path, name: str, folder: Path) -> int:
            count = 0
            for label, clip in cut_clips(path, name, self.plan, settings, detector):
                for ending in self.formats:
                    save_clip(folder / f"{path.name}.{label}.{ending}", clip)
                count += 1
            return count

        with _detector(settings) if self.plan.kind == "poses" else nullcontext() as detector:
            yield process

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"plan": self.plan.model_dump(mode="json")}


@contextmanager
def _detector(settings: Settings) -> Iterator["PoseDetector | None"]:
    if not settings.poses:
        yield None
        return
    from kinesight.pose import PoseDetector

    with closing(PoseDetector(settings, throughput=True)) as detector:
        yield detector
