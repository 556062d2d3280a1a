"""The progress bar, on a real terminal."""

import os
import pty
import subprocess
import sys
import termios

SCRIPT = """
import logging, time
import click
from kinesight.cli.progress import progress_bar
from kinesight.core.logs import log_to_stderr

log_to_stderr()
with progress_bar("frames", 4) as advance:
    time.sleep(0.3)
    advance(2)
    logging.getLogger("kinesight").warning("a warning")
    click.echo("a failure", err=True)
"""


def test_messages_get_lines_of_their_own_and_the_bar_is_erased():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([sys.executable, "-c", SCRIPT], stderr=terminal, check=True)
    written = os.read(screen, 1 << 16).decode()
    os.close(terminal)
    os.close(screen)
    assert "2/4" in written
    shown = []
    for line in written.split("\r\n"):
        text = ""
        for overwrite in line.split("\r"):
            text = overwrite + text[len(overwrite) :]
        shown.append(text.strip())
    assert shown == ["kinesight: a warning", "a failure", ""]
