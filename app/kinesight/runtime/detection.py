"""When the detector runs: ahead of the stages for files, and beside them for cameras."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from kinesight.core.errors import describe
from kinesight.core.packet import Detection, Packet
from kinesight.core.scan import read_ahead
from kinesight.runtime.channel import Channel, room_for
from kinesight.runtime.detector_slot import DetectorSlot

_log = logging.getLogger(__name__)


def detect_inline(
    packets: Generator[Packet, None, None], slot: DetectorSlot
) -> Generator[Packet, None, None]:
    """Yield each packet with its own detection, and read nothing ahead."""
    with closing(packets):
        for packet in packets:
            if slot.wants(packet):
                packet.detection = slot.detect(packet)
            yield packet


def detect_ahead(
    packets: Generator[Packet, None, None], slot: DetectorSlot
) -> Generator[Packet, None, None]:
    """Yield each packet with its own detection, while later ones are read and detected."""
    channel: Channel[tuple[Packet, Future[Detection] | None]] = Channel()
    failure: list[BaseException] = []

    def read() -> None:
        pool, ahead = None, 2
        try:
            with closing(packets):
                for packet in packets:
                    future = None
                    if slot.wants(packet):
                        if pool is None:
                            pool = ThreadPoolExecutor(slot.detector.concurrency, "network")
                            stride = packet.settings.detect_every if packet.settings else 1
                            ahead = read_ahead(stride)
                        future = pool.submit(slot.detect, packet)
                    # Both ends hold a packet too, so one that waits is enough to keep them busy.
                    if not channel.put((packet, future), room_for(packet, ahead, least=1)):
                        break
        except BaseException as error:
            failure.append(error)
        finally:
            channel.close()
            if pool:
                pool.shutdown()

    reader = threading.Thread(target=read, name="reader", daemon=True)
    reader.start()
    try:
        for packet, future in channel:
            if future:
                packet.detection = future.result()
            yield packet
        if failure:
            raise failure[0]
    finally:
        channel.close(discard=True)
        reader.join()


def detect_aside(
    packets: Generator[Packet, None, None], slot: DetectorSlot
) -> Generator[Packet, None, None]:
    """Yield each packet at once, with the newest detection that has finished since the last."""
    with closing(_Background(slot)) as background, closing(packets):
        last_us = None
        for packet in packets:
            interval_s = 0.0 if last_us is None else (packet.t_us - last_us) / 1e6
            last_us = packet.t_us
            if packet.reset:
                background.forget_before(packet)
            if slot.wants(packet) and packet.still:  # no later packet could use its answer
                packet.detection = slot.detect(packet)
            elif slot.wants(packet):
                background.offer(packet, wait_s=min(interval_s, 0.2) * 0.6)
            packet.detection = background.take() or packet.detection
            yield packet


class _Background:
    """Workers that each start on the newest frame as soon as they are free."""

    def __init__(self, slot: DetectorSlot) -> None:
        self._slot = slot
        self._waiting: Channel[Packet] = Channel()
        self._finished = threading.Condition()
        self._newest: Detection | None = None
        self._stale_us = -1
        self._usual_s = 0.0
        self._workers: list[threading.Thread] = []

    def offer(self, packet: Packet, wait_s: float) -> None:
        """Wait for a detector that usually answers within `wait_s`, as a late answer is worse."""
        while len(self._workers) < self._slot.detector.concurrency:
            self._workers.append(threading.Thread(target=self._work, name="network", daemon=True))
            self._workers[-1].start()
        for replaced in self._waiting.take_back():  # Its changes are not reported again.
            packet.scan = packet.scan.including(replaced.scan)
        self._waiting.put(packet, 1)
        if 0 < self._usual_s < 0.8 * wait_s:
            self._wait_for(lambda: self._stale_us >= packet.t_us, wait_s)

    def take(self) -> Detection | None:
        with self._finished:
            detection, self._newest = self._newest, None
            return detection

    def forget_before(self, packet: Packet) -> None:
        with self._finished:
            self._newest, self._stale_us = None, packet.t_us - 1

    def close(self) -> None:
        self._waiting.close(discard=True)
        deadline = time.monotonic() + 1
        for worker in self._workers:
            worker.join(deadline - time.monotonic())

    def _wait_for(self, condition: Callable[[], bool], seconds: float) -> None:
        with self._finished:
            self._finished.wait_for(condition, seconds)

    def _work(self) -> None:
        for packet in self._waiting:
            started = time.perf_counter()
            try:
                detection = self._slot.detect(packet)
            except Exception as error:
                self._slot.stats.failed("network", describe(error))
                _log.warning("the network failed: %s", describe(error))
                continue
            seconds = time.perf_counter() - started
            with self._finished:
                self._usual_s += 0.2 * (seconds - self._usual_s) if self._usual_s else seconds
                if detection.t_us > self._stale_us:
                    self._newest, self._stale_us = detection, detection.t_us
                    self._finished.notify()
