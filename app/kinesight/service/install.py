"""Putting the service's files in place, and taking them away."""

import logging
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import resources
from pathlib import Path

import kinesight
from kinesight.core.files import atomic_path
from kinesight.settings import Settings
from kinesight.settings.load import load_cameras
from kinesight.sources.live import is_camera
from kinesight_models import MANIFEST, PEOPLE_SAMPLE, fetch

UNIT = Path("etc/systemd/system/kinesight.service")
SETTINGS = Path("etc/kinesight/kinesight.toml")
CACHE = Path("var/cache/kinesight")
DOWNLOADS = (*(name for name in MANIFEST if name.endswith(".tflite")), PEOPLE_SAMPLE)
"""All models are downloaded, since an Edge TPU may be added later or a setting changed."""
_STATE = Path("var/lib/kinesight")
_RULES = Path("etc/udev/rules.d/70-kinesight.rules")
_USERS = Path("etc/sysusers.d/kinesight.conf")
_ENABLED = Path("etc/systemd/system/multi-user.target.wants/kinesight.service")
_SHIPPED_PROGRAM = "/opt/kinesight/bin/kinesight"
_HIDDEN_FOLDERS = ("/home", "/root", "/tmp", "/var/tmp")
_log = logging.getLogger(__name__)


def install(root: Path, settings_file: Path | None) -> None:
    """Install or upgrade. Below another root than `/`, the running system is left alone."""
    _check_rights(root)
    unit = unit_text()
    text = _settings_text(root, settings_file)
    # First the step that can fail for want of a network, so that a failure changes nothing.
    _fill_cache(root / CACHE, text)
    _write(root / UNIT, unit)
    _write(root / _RULES, _shipped("70-kinesight.rules"))
    _write(root / _USERS, _shipped("kinesight.sysusers"))
    if not (root / SETTINGS).exists():
        _write(root / SETTINGS, text, mode=0o640)  # The settings file may later hold passwords.
    (root / _STATE).mkdir(0o750, parents=True, exist_ok=True)  # For inputs to be copied into.
    (root / _ENABLED).parent.mkdir(parents=True, exist_ok=True)
    (root / _ENABLED).unlink(missing_ok=True)
    (root / _ENABLED).symlink_to("/" / UNIT)
    if not _is_this_system(root):
        _log.info("staged the service in %s", root)
        return
    _run("systemd-sysusers", root / _USERS)
    shutil.chown(root / SETTINGS, group="kinesight")
    _run("udevadm", "control", "--reload")
    _run("udevadm", "trigger", *(f"--subsystem-match={s}" for s in ("usb", "apex", "dma_heap")))
    _run("systemctl", "daemon-reload")
    _run("systemctl", "restart", "kinesight")
    _log.info(
        "running; its settings are in %s, its log in `journalctl -u kinesight`", "/" / SETTINGS
    )


def uninstall(root: Path) -> None:
    """Remove what `install` made. The settings, the results and the user who owns them stay."""
    _check_rights(root)
    if not (root / UNIT).exists():
        _log.info("the service is not installed in %s", root)
        return
    if _is_this_system(root):
        _run("systemctl", "stop", "kinesight")
    for path in (_ENABLED, UNIT, _RULES, _USERS):
        (root / path).unlink(missing_ok=True)
    shutil.rmtree(root / CACHE, ignore_errors=True)
    if _is_this_system(root):
        _run("systemctl", "daemon-reload")
    _log.info("removed the service, and kept %s and %s", root / SETTINGS, root / _STATE)


def unit_text() -> str:
    """The systemd unit, with access to this installation even if it is inside a home folder."""
    program = Path(sysconfig.get_path("scripts")) / "kinesight"
    if not program.exists():
        raise RuntimeError(f"there is no {program}: install Kinesight in a virtual environment")
    # The packages lie side by side, or in a checkout each in a folder of its own.
    packages = Path(kinesight.__file__).parents[2]
    folders = sorted({Path(sys.prefix), Path(sys.base_prefix), packages})
    hidden = [
        folder
        for folder in folders
        if any(map(folder.resolve().is_relative_to, _HIDDEN_FOLDERS))
        if not set(folder.parents).intersection(folders)
    ]
    binds = "".join(f"BindReadOnlyPaths={_quoted(folder)}\n" for folder in hidden)
    text = _shipped("kinesight.service").replace(_SHIPPED_PROGRAM, _quoted(program))
    return text.replace("ProtectHome=", f"{binds}ProtectHome=")


def _settings_text(root: Path, given: Path | None) -> str:
    installed = root / SETTINGS
    path = given or (installed if installed.exists() else None)
    if path is None:
        return _shipped("kinesight.toml")
    for settings in load_cameras(path).values():
        _warn_of_unseen_inputs(settings, root)
    text = path.read_text(encoding="utf-8-sig")
    if installed.exists() and text != installed.read_text(encoding="utf-8-sig"):
        raise ValueError(f"{installed} holds other settings than {given}: edit it, or move it away")
    return text


def _warn_of_unseen_inputs(settings: Settings, root: Path) -> None:
    """Warn of inputs that the service cannot read.

    This is not an error: the file may be added later, or access granted with `systemctl edit`.
    """
    inputs = [Path(name) for name in settings.sources if not is_camera(name)]
    inputs += [Path(name) for name in settings.plugins if name.endswith(".py")]
    written = ("record_dir", "history", "clip_dir")
    inputs += [value for key, value in settings if isinstance(value, Path) and key not in written]
    for path in inputs:
        if not path.is_absolute() and not (root / _STATE / path).exists():
            _log.warning("the service works in /%s, which has no %s: copy it there", _STATE, path)
        elif any(map(path.is_relative_to, _HIDDEN_FOLDERS)):
            _log.warning("the service cannot see %s: move it to /srv or /%s", path, _STATE)


def _fill_cache(cache: Path, settings_text: str) -> None:
    """Build a new cache beside the old one.

    The service can write to the old cache, so root must not load it. systemd gives the new folder
    to the service's user at the next start.
    """
    _log.info("fetching the models and compiling, which takes a few minutes on a Pi")
    cache.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".kinesight-", dir=cache.parent.absolute()) as scratch:
        fresh, settings_file = Path(scratch, "cache"), Path(scratch, SETTINGS.name)
        fresh.mkdir()
        settings_file.write_text(settings_text, encoding="utf-8")
        for name in MANIFEST:  # These are checked against their hashes before use.
            if (cache / name).is_file():
                shutil.copyfile(cache / name, fresh / name, follow_symlinks=False)
            # Download here, so that an error names a permanent folder to put the file in.
            elif name in DOWNLOADS:
                shutil.copyfile(fetch(name), fresh / name)
        places = {"KINESIGHT_CACHE": str(fresh), "NUMBA_CACHE_DIR": str(fresh / "numba")}
        command = [sys.executable, "-P", "-m", "kinesight", "service", "warm"]
        warming = subprocess.run([*command, "--config", settings_file], env=os.environ | places)
        if warming.returncode:
            raise RuntimeError("the service could not be prepared, and nothing was installed")
        if cache.exists():
            cache.rename(Path(scratch, "old"))
        fresh.rename(cache)


def _shipped(name: str) -> str:
    return (resources.files(__package__) / "systemd" / name).read_text(encoding="utf-8")


def _quoted(path: Path) -> str:
    return shlex.quote(str(path)).replace("%", "%%")


def _write(path: Path, text: str, mode: int = 0o644) -> None:
    with atomic_path(path) as partial:
        partial.touch(mode)
        partial.chmod(mode)
        partial.write_text(text, encoding="utf-8")


def _is_this_system(root: Path) -> bool:
    return root.resolve() == Path("/")


def _check_rights(root: Path) -> None:
    if not _is_this_system(root):
        return
    if os.geteuid():
        raise PermissionError(f"this needs root: run `sudo {shlex.join(sys.argv)}`")
    if not Path("/run/systemd/system").is_dir():
        raise RuntimeError("systemd is not running here; --root FOLDER stages the files instead")


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(map(str, command))}` failed: {done.stderr}")
