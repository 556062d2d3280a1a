import pytest

from kinesight.settings import SECTIONS, Settings, SettingsError
from kinesight.settings.load import load_settings


@pytest.fixture
def toml(tmp_path):
    def write(text):
        (tmp_path / "a.toml").write_bytes(text.encode())
        return tmp_path / "a.toml"

    return write


def test_flags_override_the_environment_which_overrides_the_file(toml, monkeypatch):
    monkeypatch.setenv("KINESIGHT_MAX_POSES", "4")
    monkeypatch.setenv("KINESIGHT_NMS_RADIUS", "5")
    monkeypatch.setenv("KINESIGHT_OUT", '["a.csv", "-"]')
    path = toml("max_poses = 1\nnms_radius = 2\nflip = true")
    settings = load_settings(path, nms_radius="6")
    assert (settings.flip, settings.max_poses, settings.nms_radius) == (True, 4, 6)
    assert settings.out == ("a.csv", "-")


def test_a_file_as_people_type_it(toml):
    path = toml('\ufeff# mine\r\n\r\nMax-Poses = 3\r\nsources = "camera"\r\ninference = "CPU"')
    assert load_settings(path) == Settings.of(max_poses=3, sources=["camera"], inference="cpu")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("conf = 0.5", "unknown setting 'conf': did you mean score_threshold"),
        ("stream = true", "unknown setting 'stream': leave it out"),
        ("imgsz = 320", "unknown setting 'imgsz': did you mean size"),
        ("size = 320", "size = 320: a size is WIDTHxHEIGHT"),
        ("max_pose = 3", "unknown setting 'max_pose': did you mean max_poses"),
        ("max_poses = 0", "max_poses = 0: .* greater than or equal to 1"),
        ("nms_radius = nan", "nms_radius = nan"),
        ('inference = "gpu"', "inference = 'gpu': .*'auto', 'cpu', 'edgetpu'"),
        ("[pose]\nmax_poses = 3", r"remove the heading \[pose\]"),
        ("max_poses = 3\nmax-poses = 4", "twice"),
        ('[zones]\nend = "0 0 1 0 1 1"\nflip = true', r"move flip above \[zones\]"),
        ("max_poses: 3", "is not TOML.*line 1"),
    ],
)
def test_mistakes_are_named(toml, text, cause):
    with pytest.raises(SettingsError, match=cause):
        load_settings(toml(text))


def test_a_refused_secret_is_not_repeated():
    with pytest.raises(SettingsError) as caught:
        Settings.of(sources=[["rtsp://me:hunter2@cam"]])
    assert "hunter2" not in str(caught.value)


def test_every_setting_has_one_section_and_a_description():
    names = [name for section in SECTIONS for name in section.model_fields]
    assert sorted(names) == sorted(Settings.model_fields)
    assert all(field.description for field in Settings.model_fields.values())


def test_no_section_hides_the_validator_of_another():
    names = [name for section in SECTIONS for name in vars(section) if name.startswith("_")]
    validators = Settings.__pydantic_decorators__.field_validators.keys()
    assert [name for name in validators if names.count(name) > 1] == []
