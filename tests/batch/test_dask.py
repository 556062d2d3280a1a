"""A real scheduler with two worker processes, on loopback."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from kinesight.batch import Batch, ClipJob
from tests.batch.jobs import StallingClipJob, contents
from tests.clips.recordings import make_recording
from tests.clips.videos import make_video
from tests.media import kinesight, wait_until

distributed = pytest.importorskip("distributed")


def local_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        memory_limit=0,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture
def cluster():
    with local_cluster(workers=2) as cluster:
        yield cluster


def test_outputs_equal_the_local_ones_though_a_worker_is_killed(tmp_path, cluster):
    root = tmp_path / "in"
    for number in range(8):
        make_video(root / f"{number % 2}/{number}.mp4", count=20 + number)
    make_recording(root / "events.npy")
    (root / "bad.mp4").write_text("not a video")
    job = StallingClipJob(random=2, length=4)
    job.stall_on, job.pid_file = "0/4.mp4", tmp_path / "victim.pid"

    with ThreadPoolExecutor(1) as pool:
        batch = Batch(job, root, tmp_path / "dask", scheduler=cluster.scheduler_address)
        running = pool.submit(list, batch)
        wait_until(lambda: job.pid_file.exists() or running.done(), 200)
        assert not list((tmp_path / "dask").glob("0/4.mp4*"))
        os.kill(int(job.pid_file.read_text()), signal.SIGKILL)
        remote = running.result()
    local = list(Batch(ClipJob(random=2, length=4), root, tmp_path / "local", workers=1))

    assert {(o.name, o.error) for o in remote} == {(o.name, o.error) for o in local}
    assert len(contents(tmp_path / "local")) == 18
    assert contents(tmp_path / "dask") == contents(tmp_path / "local")
    assert not list((tmp_path / "dask").rglob("unfinished"))

    # The command, on the same cluster: one file is new, and the others are done.
    make_video(root / "new.mp4", count=10)
    flags = ["--random", 2, "--length", 4, "--scheduler", cluster.scheduler_address]
    result = kinesight("batch", "clips", root, "--out", tmp_path / "dask", *flags)
    assert result.returncode == 1
    assert result.stdout.split()[3:10] == ["done", "1", "2", "skipped", "9", "failed", "1"]


def test_a_batch_waits_for_workers_but_not_for_a_lost_scheduler(tmp_path):
    root = make_video(tmp_path / "in/a.mp4", count=2).parent
    with ThreadPoolExecutor(1) as pool:
        with local_cluster(workers=0) as cluster:
            batch = Batch(ClipJob(), root, tmp_path / "out", scheduler=cluster.scheduler_address)
            running = pool.submit(list, batch)
            wait_until(lambda: cluster.scheduler.tasks or running.done())
            assert not running.done()
        with pytest.raises(RuntimeError, match="scheduler went away"):
            running.result()
