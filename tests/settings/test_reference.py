"""`python -m tests.settings.test_reference` rewrites the reference in docs/settings.md."""

import re
from pathlib import Path

from kinesight.settings import Settings
from kinesight.settings.load import load_settings
from kinesight.settings.reference import example_toml, reference_markdown
from tests.media import kinesight

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"


def current_page():
    heading = "## Reference\n\n"
    return PAGE.read_text().partition(heading)[0] + heading + reference_markdown()


def test_the_reference_is_current():
    assert PAGE.read_text() == current_page(), __doc__


def test_the_example_names_every_setting_with_its_true_default(tmp_path):
    text = kinesight("config").stdout
    assert text == example_toml()
    assert set(re.findall(r"(?m)^#+ (\w+) (?:=|is unset by)", text)) >= set(Settings.model_fields)
    (tmp_path / "all.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text))
    switched_on = load_settings(tmp_path / "all.toml")
    assert len(switched_on.model_fields_set) > len(Settings.model_fields) / 2
    assert dict(switched_on) == dict(Settings())


def test_checking_prints_what_was_given_and_no_password(tmp_path):
    path = tmp_path / "a.toml"
    path.write_text('sources = "rtsp://me:hunter2@127.0.0.1/x"\nCamera-Size = "800 X 600"')
    done = kinesight("config", "--check", path)
    assert (done.returncode, done.stderr) == (0, f"kinesight: {path} is valid\n")
    assert sorted(done.stdout.splitlines()) == ["# sources is not shown", 'camera_size = "800x600"']


def test_checking_names_the_mistake_and_the_choices(tmp_path):
    for text, words in [
        ("camera_fsp = 10", ["camera_fsp", "camera_fps"]),
        ("inference = 'gpu'", ["'gpu'", "'edgetpu'"]),
        ("out = ['a.doc']", ["a.doc", ".jsonl"]),
        ("falls = true\nclip_dir = 'c'\nclip_events = ['falls']", ["'falls'", " fall,"]),
        ("falls = true\nclip_dir = 'c'\nclip_events = ['bed:fall']", ["leave out 'bed:'"]),
    ]:
        (tmp_path / "a.toml").write_text(text)
        done = kinesight("config", "--check", tmp_path / "a.toml")
        assert done.returncode == 2
        assert all(word in done.stderr for word in words)


def test_checking_accepts_what_a_named_file_or_the_page_may_supply(tmp_path):
    for text, words in [
        ("filmed_at = '2027-01-02 08:30'", "for a file that you name"),
        ("rest_zones = ['Bed', 'sofa']\nzones.bed = '0,0 1,0 1,1'", "names 'sofa'"),
        ("clip_dir = 'c'\nclip_events = ['dor:enter']", "no zone is called 'dor'"),
    ]:
        (tmp_path / "a.toml").write_text(text)
        done = kinesight("config", "--check", tmp_path / "a.toml")
        remark, _valid = done.stderr.splitlines()
        assert done.returncode == 0 and words in remark


if __name__ == "__main__":
    PAGE.write_text(current_page())
