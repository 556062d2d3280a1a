import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kinesight.service import install
from kinesight.settings import SettingsError
from kinesight.settings.load import load_settings
from tests.media import KINESIGHT, kinesight

SHIPPED = Path(__file__).parents[2] / "systemd"


@pytest.fixture
def warmings(monkeypatch, tmp_path_factory):
    """Stands in for the process that compiles for minutes, which test_warming.py runs."""
    calls = []

    def run(command, env):
        calls.append(Path(command[-1]).read_text())
        Path(env["NUMBA_CACHE_DIR"]).mkdir()
        return subprocess.CompletedProcess(command, "offline" in calls[-1])

    download = tmp_path_factory.mktemp("downloads") / "any"
    download.touch()
    with monkeypatch.context() as patch:
        patch.setattr(install, "fetch", lambda _name: download)
        patch.setattr(install, "subprocess", type("Module", (), {"run": run}))
        yield calls


def tool(name, *arguments):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    return subprocess.run([name, *arguments], capture_output=True, text=True, check=False)


def files(root):
    return sorted(
        str(p.relative_to(root)) for p in root.rglob("*") if p.is_symlink() or p.is_file()
    )


def test_install_upgrade_and_uninstall_keep_the_users_settings(tmp_path, warmings):
    install.install(tmp_path, None)
    assert files(tmp_path) == [
        "etc/kinesight/kinesight.toml",
        "etc/systemd/system/kinesight.service",
        "etc/systemd/system/multi-user.target.wants/kinesight.service",
        "etc/sysusers.d/kinesight.conf",
        "etc/udev/rules.d/70-kinesight.rules",
        *sorted(f"var/cache/kinesight/{name}" for name in install.DOWNLOADS),
    ]
    settings = tmp_path / install.SETTINGS
    assert load_settings(settings).sources == ("camera",)
    assert settings.stat().st_mode & 0o777 == 0o640
    assert f"ExecStart={KINESIGHT} service run" in (tmp_path / install.UNIT).read_text()

    settings.write_text("flip = true")
    (tmp_path / install.CACHE / "numba" / "planted.nbi").touch()
    (tmp_path / install.CACHE / "evt2.raw").write_text("downloaded before")
    install.install(tmp_path, None)
    assert warmings[-1] == settings.read_text() == "flip = true"
    assert files(tmp_path / install.CACHE) == sorted(["evt2.raw", *install.DOWNLOADS])

    for _ in range(2):
        assert kinesight("service", "uninstall", "--root", tmp_path).returncode == 0
    assert files(tmp_path) == ["etc/kinesight/kinesight.toml"]


def test_a_failed_install_changes_nothing(tmp_path, warmings):
    root, given = tmp_path / "root", tmp_path / "given.toml"
    for text, error in [("flipp = true", SettingsError), ("# offline", RuntimeError)]:
        given.write_text(text)
        with pytest.raises(error):
            install.install(root, given)
        assert files(root) == []
    install.install(root, None)
    with pytest.raises(ValueError, match="holds other settings"):
        install.install(root, given)


def test_on_the_running_system_the_user_exists_before_the_service_starts(
    tmp_path, warmings, monkeypatch
):
    steps = []
    monkeypatch.setattr(install, "_is_this_system", lambda _root: True)
    monkeypatch.setattr(install, "_run", lambda *command: steps.append(" ".join(map(str, command))))
    monkeypatch.setattr(shutil, "chown", lambda _path, group: steps.append(f"chgrp {group}"))
    monkeypatch.setattr(install.os, "geteuid", lambda: 1000)
    with pytest.raises(PermissionError, match="sudo"):
        install.install(tmp_path, None)
    monkeypatch.setattr(install, "_check_rights", lambda _root: None)
    install.install(tmp_path, None)
    install.uninstall(tmp_path)
    assert steps == [
        f"systemd-sysusers {tmp_path}/etc/sysusers.d/kinesight.conf",
        "chgrp kinesight",
        "udevadm control --reload",
        "udevadm trigger --subsystem-match=usb --subsystem-match=apex --subsystem-match=dma_heap",
        "systemctl daemon-reload",
        "systemctl restart kinesight",
        "systemctl stop kinesight",
        "systemctl daemon-reload",
    ]


def test_systemd_accepts_the_unit_and_rates_it_safe(tmp_path, warmings):
    install.install(tmp_path, None)
    unit = tmp_path / install.UNIT
    verified = tool("systemd-analyze", "verify", "--man=no", unit)
    assert (verified.returncode, verified.stderr) == (0, "")
    rated = tool("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)
    assert rated.returncode == 0, rated.stdout
    assert "Overall exposure level" in rated.stdout


def test_systemd_makes_the_user_and_every_group_that_the_unit_names(tmp_path, warmings):
    install.install(tmp_path, None)
    made = tool("systemd-sysusers", "--dry-run", f"--root={tmp_path}").stderr
    unit = (tmp_path / install.UNIT).read_text()
    assert "Creating user 'kinesight'" in made
    for group in " ".join(re.findall(r"(?m)^(?:Group|SupplementaryGroups)=(.*)", unit)).split():
        assert f"Creating group '{group}'" in made


def test_an_installation_in_a_home_folder_is_let_through(monkeypatch):
    monkeypatch.setattr(sys, "prefix", "/home/pi/100% mine")
    monkeypatch.setattr(sys, "base_prefix", "/usr")
    monkeypatch.setattr(install.sysconfig, "get_path", lambda _: Path(KINESIGHT).parent)
    monkeypatch.setattr(install.kinesight, "__file__", f"{sys.prefix}/lib/3/site/kinesight/i.py")
    assert re.findall("BindReadOnlyPaths=(.*)", install.unit_text()) == ["'/home/pi/100%% mine'"]


def test_the_example_is_valid_with_every_line_switched_on(tmp_path):
    text = re.sub(r"(?m)^# (\w+ = |\[cameras)", r"\1", (SHIPPED / "kinesight.toml").read_text())
    (tmp_path / "all.toml").write_text(text.replace('token = ""', 'token = "twelve-letters"'))
    assert load_settings(tmp_path / "all.toml", camera="door").privacy


@pytest.mark.parametrize(
    ("line", "warned"),
    [
        ('sources = ["door.mp4"]', True),
        ('model = "/home/pi/mine.tflite"', True),
        ('plugins = ["/root/mine.py"]', True),
        ('sources = ["/srv/door.mp4", "picamera"]', False),
        ('record_dir = "recordings"', False),
    ],
)
def test_inputs_that_the_service_will_not_find_are_named(tmp_path, warmings, caplog, line, warned):
    (tmp_path / "given.toml").write_text(line)
    install.install(tmp_path / "root", tmp_path / "given.toml")
    assert any(record.levelname == "WARNING" for record in caplog.records) == warned
