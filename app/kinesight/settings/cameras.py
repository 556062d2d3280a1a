"""Several cameras in one file: each `[cameras.NAME]` table lies over the top-level settings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kinesight.settings import Settings, SettingsError, mqtt

UNNAMED = ""
"""The name of the one camera of a file that has no `[cameras]`."""
SERVER_KEYS = ("view_host", "view_port", "view_token", "view_names")
MAX_CAMERAS = 16
MAX_NAME_LENGTH = 40


def check_names(names: list[str]) -> None:
    """A name becomes a folder, which may be on a disk that ignores letter case."""
    if len(names) > MAX_CAMERAS:
        raise SettingsError(f"there may be {MAX_CAMERAS} cameras, not {len(names)}")
    for name in names:
        is_plain = name.isprintable() and name == name.strip(" .~") and not {"/", "\\"} & {*name}
        if not (is_plain and 0 < len(name) <= MAX_NAME_LENGTH):
            raise SettingsError(
                f"{name!r} cannot name a camera: use 1 to {MAX_NAME_LENGTH} printable characters, "
                "with no slash, and no dot, ~ or space at either end"
            )
        if [other.casefold() for other in names].count(name.casefold()) > 1:
            raise SettingsError(f"two cameras are named {name!r}, in different letter case")


def camera_settings(
    name: str,
    top: Mapping[str, Any],
    table: Mapping[str, Any],
    environment: Mapping[str, Any],
    flags: Mapping[str, Any],
) -> Settings:
    """One camera's settings. The environment overrides the file, and flags override both.

    Outputs that the camera only inherits are made its own, so that no two cameras mix results.
    """
    if key := next((key for key in SERVER_KEYS if key in table), None):
        raise SettingsError(f"one server shows all cameras, so move {key} to the top of the file")
    settings = Settings.of(**{**top, **table, **environment, **flags})
    own: dict[str, Any] = {"camera_name": name}
    if settings.out:
        own["out"] = [each if each == "-" else _inside(name, each) for each in settings.out]
    if settings.record_dir:
        own["record_dir"] = settings.record_dir / name
    if settings.mqtt:
        own["mqtt_name"] = f"{settings.device_name[: mqtt.MAX_NAME_LENGTH - 1 - len(name)]}-{name}"
    named = (table.keys() - environment.keys()) | flags.keys()
    inherited = {key: value for key, value in own.items() if key not in named}
    return Settings.of(settings, **inherited)


def check_apart(cameras: Mapping[str, Settings]) -> None:
    """Refuse two cameras that name the same device, file, folder or name."""
    owners: dict[str, str] = {}
    for name, settings in cameras.items():
        if not settings.sources and len(cameras) > 1:
            raise SettingsError(f"[cameras.{name}] needs its sources")
        for thing in _exclusive(settings):
            if (owner := owners.setdefault(thing, name)) != name:
                raise SettingsError(f"the cameras {owner} and {name} cannot both use {thing}")


def _exclusive(settings: Settings) -> Iterator[str]:
    for source in settings.sources:
        kind, _, number = source.lower().partition(":")
        if kind in ("camera", "picamera", "imx500", "genx320"):
            yield kind if number in ("", "0") else source.lower()
        elif source.startswith(("/dev/video", "/dev/v4l/")):
            yield str(Path(source).resolve())
    for place in (*settings.out, settings.record_dir):
        if place not in (None, "-"):
            yield str(Path(place or "").expanduser().resolve())
    # Questions to the history ignore letter case, and so may the disk that holds the clips.
    yield f"the camera_name {settings.camera_name.casefold()}"
    if settings.mqtt:
        yield f"the mqtt_name {settings.mqtt_name}"


def _inside(folder: str, file: str) -> str:
    path = Path(file)
    return str(path.parent / folder / path.name)
