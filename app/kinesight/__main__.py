"""The `kinesight` program, and `python -m kinesight`.

It imports next to nothing, so that signals are taken care of while the rest is still loading.
"""

import signal
import sys


def main() -> None:
    if sys.argv[1:3] == ["service", "run"]:
        # They stay pending until the service listens for them.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
    try:
        from kinesight.cli.main import main as command

        command(prog_name="kinesight")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
