"""`kinesight run` with a service's settings file."""

from contextlib import nullcontext

import pytest

from kinesight.assembly.stores import apart_from_service, mark_stores
from kinesight.settings import Settings, SettingsError
from tests.media import kinesight, read_jsonl, wait_until
from tests.service.running import Running

STORES = {"out": "r.jsonl", "history": "h.db", "record_dir": "segments", "clip_dir": "clips"}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run(*arguments):
    return kinesight("run", *arguments, "--config", "kinesight.toml", "--no-loop", "--no-view")


@pytest.fixture
def served(folder):
    with Running(folder, sources="a.mp4", **STORES):
        wait_until(lambda: (folder / "r.jsonl").exists() and (folder / "h.db").exists())
    return contents(folder)


def test_a_run_leaves_the_stores_of_a_service_alone(folder, served):
    for sources in (["a.mp4"], []):
        done = run(*sources)
        assert done.returncode == 0
        assert "not writing to the service's r.jsonl, h.db, segments, clips" in done.stderr
    done = run("--out", folder / "r.jsonl")
    assert done.returncode == 2 and "holds a service's results" in done.stderr
    assert contents(folder) == served


def test_a_typed_output_replaces_its_own_and_may_add_to_the_service_s(folder, served):
    before = len(read_jsonl("r.jsonl"))
    for flags in (["own.jsonl"], ["own.jsonl"], ["r.jsonl", "--append"]):
        assert run("--out", *flags).returncode == 0
    assert (len(read_jsonl("own.jsonl")), len(read_jsonl("r.jsonl"))) == (20, before + 20)


def test_a_trial_of_a_camera_saves_nothing_even_before_the_service_s_first_start(folder):
    Running(folder, cameras={"door": {"sources": "picamera"}}, **STORES)
    before = contents(folder)
    assert run("a.mp4", "--camera", "door").returncode == 0
    assert contents(folder) == before


def test_without_a_service_the_file_s_output_is_replaced(folder):
    Running(folder, sources="picamera", out="r.jsonl")
    for _ in range(2):
        assert run("a.mp4").returncode == 0
        assert len(read_jsonl("r.jsonl")) == 20


@pytest.mark.parametrize(
    ("name", "is_refused"),
    [("r-2.csv", True), ("r-13.mp4", True), ("r-2.jsonl", False), ("r-2027.csv", False)],
)
def test_the_files_in_which_a_service_went_on_are_its_own_too(folder, name, is_refused):
    mark_stores(Settings.of(out=["r.csv", "r.mp4", "r.jsonl"]))
    (folder / name).write_text("results")
    refusal = pytest.raises(SettingsError, match="holds a service's results")
    with refusal if is_refused else nullcontext():
        assert apart_from_service(Settings.of(out=name), {"out"}, is_trial=False).out
