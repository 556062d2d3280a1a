"""From the pipeline's thread to any number of clients, none of which can hold it up."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING

from kinesight.core.packet import Packet
from kinesight.core.record import to_json
from kinesight.core.stats import Stats
from kinesight.web.footprints import Footprints
from kinesight.web.scene import Scene

if TYPE_CHECKING:
    from kinesight.pose import Poses

MAX_SCENES_HZ = 40
MAX_BACKLOG_BYTES = 1 << 20
"""Of results that a client has not read. Beyond it the oldest go."""


class _Backlog:
    def __init__(self) -> None:
        self.lines: deque[bytes] = deque()
        self.size = 0


class Feed:
    """`publish` is for the pipeline's thread; all else belongs to the server's loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop, stats: Stats) -> None:
        self.latest: tuple[Packet, Poses | None] | None = None
        """The newest packet, and the network's newest answer."""
        self.viewers = 0
        self.footprints = Footprints()
        self._loop = loop
        self._stats = stats
        self._changed = asyncio.Event()
        self._closed = False
        self._backlogs: set[_Backlog] = set()
        self._scene: Scene | None = None
        self._next_scene_s = 0.0

    def publish(self, packet: Packet) -> None:
        poses = self.latest[1] if self.latest and not packet.reset else None
        self.latest = packet, packet.detection.poses if packet.detection else poses
        if self.viewers or self._backlogs:
            line = to_json(packet) if self._backlogs else None
            self._loop.call_soon_threadsafe(self._wake, line)
        self.footprints.add(packet)

    def close(self) -> None:
        self._closed = True
        self._wake(None)

    async def results(self) -> AsyncGenerator[bytes, None]:
        """Each result from now on."""
        backlog = _Backlog()
        self._backlogs.add(backlog)
        try:
            while backlog.lines or not self._closed:
                if backlog.lines:
                    backlog.size -= len(backlog.lines[0])
                    yield backlog.lines.popleft()
                else:
                    await self._changed.wait()
        finally:
            self._backlogs.remove(backlog)

    async def scene_after(self, shown: int | None) -> Scene:
        """The newest scene, as soon as its number is not `shown`. All viewers share it."""
        while True:
            latest, scene = self.latest, self._scene
            behind = latest is not None and (scene is None or scene.packet is not latest[0])
            early_s = self._next_scene_s - time.monotonic()
            if latest and behind and early_s <= 0:
                self._scene = scene = Scene(scene.number + 1 if scene else 0, *latest)
                self._next_scene_s = time.monotonic() + 1 / MAX_SCENES_HZ
            if scene and scene.number != shown and not self._closed:
                return scene
            await (asyncio.sleep(early_s) if behind and early_s > 0 else self._changed.wait())

    async def wait_for(self, condition: Callable[[Packet], bool], patience_s: float) -> bool:
        """Whether the newest packet has come to meet the condition in time."""
        deadline = time.monotonic() + patience_s
        while self.latest and not condition(self.latest[0]):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(1 / MAX_SCENES_HZ)
        return True

    async def encode(self, scene: Scene, layers: frozenset[str]) -> bytes:
        ready = scene.messages.get(layers)
        return ready or await self._loop.run_in_executor(None, scene.message, layers)

    def _wake(self, line: bytes | None) -> None:
        if line is not None:
            for backlog in self._backlogs:
                while backlog.lines and backlog.size + len(line) > MAX_BACKLOG_BYTES:
                    backlog.size -= len(backlog.lines.popleft())
                    self._stats.dropped("result stream")
                backlog.lines.append(line)
                backlog.size += len(line)
        self._changed.set()
        self._changed.clear()
