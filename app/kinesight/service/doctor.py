"""Checks of this machine. Each failure comes with its fix."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from kinesight.core.errors import describe
from kinesight.service.install import UNIT
from kinesight.service.throttling import throttling
from kinesight_drivers.finding import Finding
from kinesight_drivers.inference.runtimes import RUNTIMES

ROOT = Path("/")

_LIBRARIES = {
    "numpy": "numpy",
    "numba": "numba",
    "cv2": "opencv-python-headless",
    "av": "av",
    "ai_edge_litert": "ai-edge-litert",
}


def examine() -> Iterator[tuple[str, Finding]]:
    """Each topic with what was found. A check that breaks hides no other."""
    for topic, check in _checks():
        try:
            yield from ((topic, finding) for finding in check())
        except Exception as error:
            fix = "mend any library that fails above; otherwise reinstall Kinesight"
            yield topic, Finding("FAIL", describe(error), fix)


def _system() -> Iterator[Finding]:
    text = f"{_pi_model() or platform.system()}, {platform.machine()}, {os.cpu_count()} cores"
    if sys.maxsize < 2**32:
        yield Finding("FAIL", f"{text}, 32-bit Python", "use the 64-bit Raspberry Pi OS")
    else:
        yield Finding("ok", f"{text}, Python {platform.python_version()}")


def _libraries() -> Iterator[Finding]:
    versions = []
    for module, package in _LIBRARIES.items():
        try:
            versions.append(f"{package} {import_module(module).__version__}")
        except (ImportError, OSError, ValueError) as error:
            fix = f"pip install --force-reinstall --no-deps {package}, then pip check"
            yield Finding("FAIL", f"{package}: {describe(error)}", fix)
    yield Finding("ok", ", ".join(versions))


def _models() -> Iterator[Finding]:
    from kinesight.pose import required_files
    from kinesight.settings.pose import PoseSettings
    from kinesight_models import cache_dir

    folder = cache_dir()
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if all((folder / name).is_file() for name in required_files(PoseSettings.of(inference="cpu"))):
        yield Finding("ok", f"in {folder}")
    elif nearest.is_dir() and os.access(nearest, os.W_OK):
        yield Finding(
            "none", f"the first run downloads them into {folder}", "kinesight model fetch"
        )
    else:
        yield Finding("FAIL", f"{folder} cannot be written", "set KINESIGHT_CACHE to one that can")


def _camera_modules() -> Iterator[Finding]:
    from kinesight_drivers.frames import picamera

    try:
        models = picamera.list_cameras()
    except picamera.UnusableError as error:
        # Elsewhere than on a Pi nobody expects it; with the wrong NumPy it is there, and broken.
        if _pi_model() or isinstance(error.__cause__, ValueError):
            yield Finding("FAIL", error.problem, error.fix)
        else:
            yield Finding("none", "picamera2 is not installed")
        return
    for number, model in enumerate(models):
        yield Finding("ok", f"picamera:{number} is {model}")
    if not models:
        yield Finding("none", "none found", "if one is attached: rpicam-hello --list-cameras")


def _ai_cameras() -> Iterator[Finding]:
    from kinesight_drivers.frames import imx500, picamera
    from kinesight_drivers.pi_devices import pi_device

    count = 0
    with suppress(picamera.UnusableError):  # The check of camera modules reports it.
        count = picamera.list_cameras().count("imx500")
    if not count:
        yield Finding("none", "none found")
        return
    try:
        imx500.NETWORK.stat()
        pi_device("IMX500", "imx500-all")
    except OSError as error:
        yield Finding("FAIL", describe(error), imx500.INSTALL)
        return
    for number in range(count):
        yield Finding("ok", f"the source imx500:{number} runs PoseNet on its sensor")


def _video_cameras() -> Iterator[Finding]:
    from kinesight_drivers.frames import v4l2

    cameras = v4l2.list_cameras()
    for path, name in cameras.items():
        yield Finding("ok", f"{path} is {name}")
    if not cameras:
        yield Finding("none", "none found")


def _event_cameras() -> Iterator[Finding]:
    from kinesight_drivers.events import genx320

    sensors = genx320.list_sensors()
    for number in range(len(sensors)):
        try:
            yield Finding("ok", f"genx320:{number} streams from {genx320.locate(number)[1]}")
        except OSError as error:
            problem, _, fix = describe(error).rpartition(": ")
            yield Finding("FAIL", problem, fix)
    if not sensors:
        yield Finding("none", "none found")


def _permissions() -> Iterator[Finding]:
    patterns = ("video*", "media*", "v4l-subdev*", "dma_heap/*", "apex_*", "hailo*", "h1x-*")
    nodes = sorted(node for pattern in patterns for node in (ROOT / "dev").glob(pattern))
    closed: dict[str, list[Path]] = {}
    for node in nodes:
        if not os.access(node, os.R_OK | os.W_OK):
            closed.setdefault(node.group(), []).append(node)
    for group, members in closed.items():
        fix = f"sudo adduser $USER {group}, then log in again"
        if group == "root":
            fix = "`kinesight service install` adds udev rules that open it to a group"
        yield Finding(
            "FAIL", f"{len(members)} devices are closed to you, such as {members[0]}", fix
        )
    if not closed:
        yield Finding("ok", f"{len(nodes)} device nodes, none closed to you")


def _runtime(name: str) -> Iterator[Finding]:
    from kinesight.pose import diagnose_runtime

    return diagnose_runtime(name)


def _runtime_title(name: str) -> str:
    try:
        return RUNTIMES[name].title or name
    except Exception:  # Its check fails in the same way, and reports why.
        return name


def _power() -> Iterator[Finding]:
    state = throttling()
    if state is None:
        yield Finding("none", "this machine does not report throttling")
        return
    if state.under_voltage:
        fix = "use the official power supply, and a powered hub for USB devices"
        yield Finding("FAIL", "the voltage has been too low since boot", fix)
    if state.overheated:
        yield Finding("FAIL", "heat has slowed the CPU since boot", "fit a heat sink or a fan")
    if not any(state):
        yield Finding("ok", "not throttled since boot")


def _service() -> Iterator[Finding]:
    if not (ROOT / UNIT).exists():
        yield Finding("none", "not installed")
        return
    asked = subprocess.run(["systemctl", "is-active", "kinesight"], capture_output=True, text=True)
    state = asked.stdout.strip() or "unknown"
    if state in ("failed", "activating", "unknown"):
        yield Finding("FAIL", state, "read why in `journalctl -u kinesight -n 20`")
    else:
        yield Finding("ok", f"{state}; while it runs, its camera and accelerators are in use")


def _pi_model() -> str | None:
    path = ROOT / "proc/device-tree/model"
    model = path.read_text().rstrip("\0") if path.exists() else ""
    return model if model.startswith("Raspberry Pi") else None


def _checks() -> list[tuple[str, Callable[[], Iterator[Finding]]]]:
    return [
        ("system", _system),
        ("libraries", _libraries),
        ("models", _models),
        ("permissions", _permissions),
        ("Pi camera", _camera_modules),
        ("AI Camera", _ai_cameras),
        ("USB camera", _video_cameras),
        ("event camera", _event_cameras),
        *((_runtime_title(name), partial(_runtime, name)) for name in RUNTIMES.names()),
        ("power", _power),
        ("service", _service),
    ]
