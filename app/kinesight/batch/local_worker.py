"""Setting up a local worker process.

This module must not import the numerical libraries, which read their thread limits on import.
"""

import logging
import os
import signal
import threading
from multiprocessing.connection import Connection

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def init_worker(lifeline: Connection, threads: int) -> None:
    def exit_with_parent() -> None:
        lifeline.poll(None)  # returns when the parent closes its end, or is killed
        os._exit(0)

    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    handler = logging.StreamHandler()  # The task's thread is left out: its log goes in its outcome.
    handler.addFilter(lambda record: record.thread != threading.main_thread().ident)
    logging.basicConfig(format="kinesight: %(message)s", handlers=[handler])
    threading.Thread(target=exit_with_parent, daemon=True).start()
