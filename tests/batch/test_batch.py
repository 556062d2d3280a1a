"""What a batch promises about files, reruns, failures and cores."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from kinesight.batch import Batch, PoseJob, TensorJob
from kinesight.settings import Settings
from kinesight_drivers import cores
from tests.batch.jobs import ScriptedJob, contents
from tests.media import wait_until


@pytest.fixture
def root(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def plant(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def run(root, out, job=None, **options):
    outcomes = Batch(job or ScriptedJob(), root, out, **{"workers": 1} | options)
    return {each.name.as_posix(): each.error or each.status for each in outcomes}


def test_which_files_are_found(root, tmp_path):
    plant(root, dict.fromkeys(["a.in", "x/y/B.IN", "x/._a.in", ".git/c.in", "x/notes.txt"], ""))
    plant(root, {"old/.kinesight-batch/lock": "", "old/result.in": "", "out/a.in.in": ""})
    plant(tmp_path, {"elsewhere/e.in": ""})
    (root / "link").symlink_to(tmp_path / "elsewhere")
    (root / "x/circle").symlink_to(root)

    def found(**options):
        return [str(name) for name in Batch(ScriptedJob(), root, root / "out", **options).inputs]

    assert found() == ["a.in", "link/e.in", "x/y/B.IN"]
    assert found(globs=["*.TXT", "link/*"]) == ["link/e.in", "x/notes.txt"]
    with pytest.raises(ValueError, match=r"no files to process: looked for \*\.mp4"):
        found(globs=["*.mp4"])


def test_text_files_are_events_only_where_nothing_else_is(root, out):
    plant(root, {"a.csv": "", "b/c.txt": ""})
    assert len(Batch(TensorJob(), root, out)) == 2
    plant(root, {"b/d.raw": ""})
    assert Batch(TensorJob(), root, out).inputs == [Path("b/d.raw")]


def test_outputs_may_not_lie_among_the_inputs(root):
    plant(root, {"in/a.in": "", "b.in": "", "earlier/b.in.in": ""})
    assert Batch(ScriptedJob(), root, root / "earlier").inputs == [Path("b.in"), Path("in/a.in")]
    for out in (root, root.parent, root / "in"):
        with pytest.raises(ValueError, match="among the inputs"):
            Batch(ScriptedJob(), root, out)


def test_bad_files_and_crashes_stop_nothing_and_leave_nothing(root, out):
    good = {f"d/{number}.in": f"{number}" for number in range(5)}
    plant(root, good | {"bad.in": "bad", "crash.in": "crash"})
    (root / "gone.in").symlink_to("nowhere")
    os.mkfifo(root / "pipe.in")
    assert run(root, out, workers=2) == dict.fromkeys(good, "done") | {
        "bad.in": "bad.in: it is bad",
        "crash.in": "crash.in: its worker died twice; it may need more memory than there is",
        "gone.in": "gone.in: No such file or directory",
        "pipe.in": "pipe.in: not a regular file",
    }
    assert contents(out) == {f"{name}.out": text.encode() for name, text in good.items()}
    assert not list(out.rglob("unfinished"))


def test_a_rerun_does_only_what_changed(root, out):
    names = ["same.in", "touched.in", "edited.in", "removed.in", "cut.in"]
    plant(root, dict.fromkeys(names, "one"))
    run(root, out)
    before = (root / "edited.in").stat()
    plant(root, {"touched.in": "one", "edited.in": "two", "new.in": "one"})
    os.utime(root / "edited.in", ns=(before.st_atime_ns, before.st_mtime_ns))
    (out / "removed.in.out").unlink()
    (out / "cut.in.out").write_text("o")
    outcomes = run(root, out)
    assert {name for name in outcomes if outcomes[name] == "skipped"} == {"same.in", "touched.in"}
    assert contents(out) == {f"{name}.out": (root / name).read_bytes() for name in outcomes}
    assert set(run(root, out, ScriptedJob(threads=1)).values()) == {"skipped"}
    assert set(run(root, out, force=True).values()) == {"done"}
    assert set(run(root, out, ScriptedJob(max_poses=3)).values()) == {"done"}


def test_the_fingerprint_follows_what_decides_the_outputs(tmp_path):
    def fingerprint(**options):
        return PoseJob(**options).fingerprint()

    plant(tmp_path, {"a": "weights", "b": "weights", "c": "others", "p.py": "1"})
    a, b, c = (fingerprint(model=tmp_path / name) for name in "abc")
    assert a == b != c
    assert fingerprint() != fingerprint(formats=["csv"])
    before = fingerprint(plugins=[str(tmp_path / "p.py")])
    plant(tmp_path, {"p.py": "2"})
    assert fingerprint(plugins=[str(tmp_path / "p.py")]) != before


def test_a_service_s_outputs_and_camera_do_not_reach_a_batch():
    shared = Settings.of(sources=["camera"], out=["log.jsonl"], view=True, loop=True, max_poses=3)
    settings = PoseJob(shared).settings
    assert settings.model_dump(exclude_defaults=True) == {"max_poses": 3}
    with pytest.raises(ValueError, match="view: not a setting of a batch"):
        PoseJob(view=True)


def test_a_newer_or_broken_receipt(root, out):
    plant(root, {"a.in": "a"})
    run(root, out)
    (receipt,) = out.rglob("*.json")
    receipt.write_text('{"version": 2}')
    with pytest.raises(ValueError, match="newer Kinesight"):
        run(root, out)
    receipt.write_text('{"vers')
    assert run(root, out) == {"a.in": "done"}


def test_what_would_fail_every_file_ends_the_batch(root, out):
    plant(root, {"a.in": "a", "b.in": "b"})
    with pytest.raises(ValueError, match="the model is missing"):
        run(root, out, ScriptedJob(max_poses=13))


def test_workers_and_their_threads_fit_the_cores(root, out):
    plant(root, {f"{number}.in": "threads" for number in range(2 * cores.usable_cores())})
    run(root, out, workers=None)
    reports = [json.loads(text) for text in contents(out).values()]
    assert len({report["pid"] for report in reports}) <= cores.usable_cores()
    assert {size for report in reports for size in report["pools"]} == {1}


def test_a_container_s_quota_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "_QUOTA", tmp_path / "cpu.max")
    for quota, expected in [("max 100000", 64), ("150000 100000", 2)]:
        plant(tmp_path, {"cpu.max": quota})
        assert cores.usable_cores() == expected


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_batch_leaves_no_worker_and_resumes(root, out, how):
    plant(root, {"first.in": "the largest", "second.in": "hang"})
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from kinesight.batch import Batch; from tests.batch.jobs import ScriptedJob;"
        "list(Batch(ScriptedJob(), *sys.argv[1:], workers=1))"
    )
    checkout = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", script, root, out], cwd=checkout) as batch:
        try:
            wait_until((root / "second.pid").exists)
            worker = psutil.Process(int((root / "second.pid").read_text()))
            with pytest.raises(RuntimeError, match="another batch is writing"):
                run(root, out)
        finally:
            batch.send_signal(how)
    wait_until(lambda: has_ended(worker))
    assert contents(out) == {"first.in.out": b"the largest"}
    plant(root, {"second.in": "fine"})
    assert run(root, out) == {"first.in": "skipped", "second.in": "done"}
    assert not list(out.rglob("*.in.out"))[2:]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
