"""A proxy on loopback that delays everything, and can be cut."""

import asyncio
import threading
from contextlib import suppress


class SlowLink:
    def __init__(self, target_port, delay_s):
        self.delay_s = delay_s
        """In each direction."""
        self._target_port = target_port
        self._is_cut = False
        self._writers = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._server = self._do(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]

    def cut(self):
        self._do(self._cut())

    def mend(self):
        self._is_cut = False

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _do(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _cut(self):
        self._is_cut = True
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for writer in self._writers:
                writer.transport.abort()
            await asyncio.wait(others, timeout=0.1)

    async def _connect(self, reader, writer):
        self._writers.add(writer)
        with suppress(OSError):
            if not self._is_cut:
                answers, requests = await asyncio.open_connection("127.0.0.1", self._target_port)
                self._writers.add(requests)
                await asyncio.gather(self._carry(reader, requests), self._carry(answers, writer))
        writer.close()

    async def _carry(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 20):
                await asyncio.sleep(self.delay_s)
                if not writer.is_closing():
                    writer.write(data)
        writer.close()
