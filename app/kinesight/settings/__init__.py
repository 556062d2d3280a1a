"""One typed model behind the TOML file, the environment, the flags and the live controls."""

from kinesight.settings.base import Live, Secret, Section, SettingsError
from kinesight.settings.events import EventSettings
from kinesight.settings.falls import FallSettings
from kinesight.settings.features import FeatureSettings
from kinesight.settings.history import HistorySettings
from kinesight.settings.live import LiveSettings
from kinesight.settings.mqtt import MqttSettings
from kinesight.settings.output import OutputSettings
from kinesight.settings.pose import PoseSettings
from kinesight.settings.recording import RecordingSettings
from kinesight.settings.shapes import Shapes
from kinesight.settings.source import SourceSettings
from kinesight.settings.sparse import SparseSettings
from kinesight.settings.tracking import TrackingSettings
from kinesight.settings.view import ViewSettings
from kinesight.settings.zones import ZoneSettings

__all__ = [
    "READ_BY",
    "SECTIONS",
    "Live",
    "Secret",
    "Section",
    "Settings",
    "SettingsError",
    "Shapes",
]


class Settings(
    SourceSettings,
    OutputSettings,
    PoseSettings,
    TrackingSettings,
    FeatureSettings,
    EventSettings,
    SparseSettings,
    LiveSettings,
    ViewSettings,
    RecordingSettings,
    ZoneSettings,
    FallSettings,
    MqttSettings,
    HistorySettings,
):
    """Every setting of a pipeline, in one flat namespace."""


SECTIONS = tuple(base for base in Settings.__bases__ if issubclass(base, Section))
READ_BY: dict[type[Section], list[str]] = {
    PoseSettings: ["network"],
    FeatureSettings: ["features"],
    ZoneSettings: ["zones", "lines"],
    FallSettings: ["falls"],
}
"""The page offers a section's controls once one of the stages that read them has run."""
