"""The first thing a local worker runs. It imports no library that reads these variables."""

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


def become_worker(lifeline: Connection, threads: int) -> None:
    def end_with_the_batch() -> None:
        lifeline.poll(None)  # returns when the parent closes its end, or is killed
        os._exit(0)

    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    aside = logging.StreamHandler()  # the task's own thread reports through its outcome
    aside.addFilter(lambda record: record.thread != threading.main_thread().ident)
    logging.basicConfig(format="kinesight: %(message)s", handlers=[aside])
    threading.Thread(target=end_with_the_batch, daemon=True).start()
