import pytest
from click.testing import CliRunner
from PIL import Image

from kinesight import Pipeline
from kinesight.assembly.unused import _NEEDS
from kinesight.cli import bench, run
from kinesight.settings import Settings, SettingsError
from tests.media import numbered, read_jsonl, write_video


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("a.mp4", [numbered(0), numbered(1)])
    write_video("a.h264", [numbered(0), numbered(1)])
    Image.fromarray(numbered(0)).save("a.png")
    (tmp_path / "a.csv").write_text("t,x,y,p\n1,1,1,1\n90001,2,2,0\n")
    Pipeline("a.mp4", poses=False, out="a.mcap").run()


def invoke(arguments, command=run.command, **options):
    return CliRunner().invoke(command, [*arguments.split(), "--no-poses"], **options)


@pytest.mark.parametrize(
    "arguments",
    [
        "a.mp4 --fps 12",
        "a.mcap --fps 12",
        "picamera --fps 12",
        "picamera --start 3",
        "picamera --loop",
        "- --loop",
        "a.mp4 --camera-size 320x240",
        "rtsp://127.0.0.1:1/a --camera-fps 5",
        "a.mp4 --wait-for-camera",
        "a.mcap --camera-rotation 90",
        "a.csv --camera-rotation 90",
        "a.csv --max-poses 3",
        "a.csv --event-offset-ms 3",
        "a.mp4 --time-unit ms",
        "a.mp4 --tensor histo",
        "a.png --detect-every 2",
    ],
)
def test_a_flag_that_cannot_apply_is_an_error(arguments, monkeypatch):
    monkeypatch.setattr("os.isatty", lambda _: False)
    error = invoke(arguments).exception
    assert isinstance(error, SettingsError)
    assert str(error).startswith(f"{arguments.split()[1]} is for ")


def test_bench_refuses_them_too():
    assert "--fps is for" in str(invoke("a.mp4 --fps 12", bench.command).exception)


@pytest.mark.parametrize(
    "arguments",
    ["a.h264 --fps 12", "a.mp4 a.png --fps 12", "a.mcap --camera-rotation 0 --no-loop"],
)
def test_a_flag_that_applies_to_a_source_or_changes_nothing_is_none(arguments):
    assert invoke(arguments).exit_code == 0


def test_a_shared_file_and_the_environment_may_hold_settings_of_other_sources(tmp_path, caplog):
    (tmp_path / "a.toml").write_text('camera_size = "320x240"\nfps = 3\ntime_unit = "ms"')
    result = invoke("a.mp4 --config a.toml --out a.jsonl", env={"KINESIGHT_CAMERA_FPS": "5"})
    assert result.exit_code == 0
    assert [line["t_us"] for line in read_jsonl("a.jsonl")] == [0, 40_000]
    assert "cannot apply" not in caplog.text


def test_a_keyword_gets_a_warning(caplog):
    assert Pipeline("a.mp4", poses=False, fps=12).unused.keys() == {"fps"}
    assert "cannot apply to a.mp4" in caplog.text


def test_each_listed_name_is_a_setting():
    assert {key for *_, keys in _NEEDS for key in keys.split()} <= Settings.model_fields.keys()
