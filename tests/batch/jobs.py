"""A job whose inputs say what should happen to the worker that reads them."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from kinesight.batch import ClipJob, Job


class ScriptedJob(Job):
    name = "scripted"
    unit = "files"
    keys = frozenset({"max_poses", "model"})
    known_formats = ("out",)
    suffixes = (".in",)

    @contextmanager
    def start(self, threads):
        if self.settings.max_poses == 13:
            raise ValueError("the model is missing")
        yield _obey


def _obey(path, name, folder):
    import cv2
    from threadpoolctl import threadpool_info

    text = path.read_text()
    out = folder / f"{path.name}.out"
    out.write_text("half written")
    if text == "bad":
        raise ValueError("it is bad")
    if text == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if text == "hang":
        hang(path.with_suffix(".pid"))
    if text == "threads":
        pools = [cv2.getNumThreads(), *(each["num_threads"] for each in threadpool_info())]
        text = json.dumps({"pid": os.getpid(), "pools": pools})
    out.write_text(text)
    return 1


class StallingClipJob(ClipJob):
    """The first worker to finish `stall_on` says who it is, and hangs before publishing."""

    stall_on: str
    pid_file: Path

    @contextmanager
    def start(self, threads):
        def stalling(path, name, folder):
            count = process(path, name, folder)
            if name == self.stall_on and not self.pid_file.exists():
                hang(self.pid_file)
            return count

        with super().start(threads) as process:
            yield stalling


def hang(pid_file):
    """Say which process this is, and wait until that note is removed."""
    pid_file.with_suffix(".new").write_text(str(os.getpid()))
    pid_file.with_suffix(".new").rename(pid_file)
    while pid_file.exists():
        time.sleep(0.05)


def contents(out):
    """Every output's bytes, by its name under `out`."""
    files = (path for path in out.rglob("*") if path.is_file())
    return {
        path.relative_to(out).as_posix(): path.read_bytes()
        for path in files
        if ".kinesight-batch" not in path.parts
    }
