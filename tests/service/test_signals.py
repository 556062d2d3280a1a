"""Signals at awkward moments, to the real program."""

import os
import signal
import subprocess
import sys

import pytest

from tests.media import wait_until

# Sends the signal when a module is first imported, and runs the program as its script does.
AT_IMPORT = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
module, number = sys.argv.pop(1), int(sys.argv.pop(1))
sent = []
def send(event, arguments):
    if event == "import" and arguments[0] == module and not sent:
        sent.append(module)
        os.kill(os.getpid(), number)
sys.addaudithook(send)
from kinesight.__main__ import main
main()
"""


def signalled(module, number, *arguments):
    command = [sys.executable, "-c", AT_IMPORT, module, str(int(number)), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_sighup_before_the_service_listens_is_only_a_reload(folder):
    (folder / "a.toml").write_text('sources = "a.mp4"\nposes = false\nout = "a.jsonl"')
    done = signalled("click", signal.SIGHUP, "service", "run", "--config", "a.toml")
    assert done.returncode == 0, done.stderr
    assert len((folder / "a.jsonl").read_text().splitlines()) == 20


@pytest.mark.parametrize(("module", "number"), [("click", signal.SIGINT), ("cv2", signal.SIGTERM)])
def test_a_stop_during_the_start_is_a_clean_exit(folder, module, number):
    (folder / "a.toml").write_text('sources = "a.mp4"\nloop = true\nposes = false')
    done = signalled(module, number, "service", "run", "--config", "a.toml")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_stop_does_not_wait_for_a_slow_start(folder):
    (folder / "slow.py").write_text("import os, time\nos.kill(os.getpid(), 15)\ntime.sleep(600)")
    (folder / "a.toml").write_text('sources = "a.mp4"\nloop = true\nplugins = "slow.py"')
    done = signalled("nothing", 0, "service", "run", "--config", "a.toml")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("module", ["click", "pydantic", "datetime", "av._core"])
def test_an_early_ctrl_c_prints_nothing(folder, module):
    done = signalled(module, signal.SIGINT, "run", "a.mp4", "--no-poses")
    assert (done.returncode, done.stderr) == (130, "")


def test_a_pipe_that_nobody_reads_does_not_outlast_sigterm(folder):
    os.mkfifo("pipe.jsonl")
    script = (
        "from kinesight.runtime import delivery; delivery._BLOCKED_S = 0.2\n"
        "from kinesight.__main__ import main; main()"
    )
    arguments = ["run", "a.mp4", "a.mp4", "--no-poses", "-o", "a.jsonl", "-o", "pipe.jsonl"]
    with subprocess.Popen([sys.executable, "-c", script, *arguments]) as process:
        try:
            wait_until((folder / "a.jsonl").exists)
            process.terminate()
            assert process.wait(60) == 143
        finally:
            process.kill()
