"""A made-up analytic, and a camera whose clock the test holds."""

from datetime import datetime

from kinesight import EventList, Reading, Stage, Table
from kinesight.core.dates import local_time, unix_us
from kinesight.outputs.history.output import HistoryOutput
from kinesight.settings import Settings
from tests.media import Counting, Staged, packet, person

PLACES = Table("zones", row="zone", readings=(Reading("people", "count"),), safe=True, publish=True)
KNOCKS = EventList(
    "knocks", kinds=("knock", "ring"), title="call", table=PLACES, safe=True, publish=True
)
ALARMS = EventList("alarms", kinds=("smoke",), title="alarm", urgent=True, safe=True, publish=True)
SQUARE, TRIANGLE = "0,0 1,0 1,1 0,1", "0,0 1,0 1,1"


def knock(zone="door", id=1, event="knock", **details):
    return {"zone": zone, "event": event, "id": id, **details}


def smoke(id=1):
    return {"event": "smoke", "id": id}


class Scripted(Stage):
    """Reports the events that `script` lists under each frame's number."""

    fields = (PLACES, KNOCKS, ALARMS)

    def __init__(self, script=None):
        self.script = {} if script is None else script

    def __call__(self, packet):
        events = self.script.get(packet.index, ())
        packet.people = [person()]
        packet.extras.update(
            zones={name: {"count": 0} for name in packet.settings.zones},
            knocks=[event for event in events if "zone" in event],
            alarms=[event for event in events if "zone" not in event],
        )


class Camera:
    """Feeds the history's output directly, at 25 frames a second from the time `start`."""

    def __init__(self, start="2027-01-02 12:00", live=True, **options):
        self.stage = Scripted()
        self.staged = Staged(self.stage, settings=Settings.of(**options))
        source = Counting(0, 0 if live else None)
        self.output = HistoryOutput(self.staged.settings, [source])
        self.outputs = [self.output]
        self.index = 0
        self.set_clock(start)

    def set_clock(self, moment):
        self._offset_us = unix_us(datetime.fromisoformat(moment)) - 40_000 * self.index

    def change(self, **changes):
        self.staged.settings = Settings.of(self.staged.settings, **changes)

    def sees(self, *events, at=None, frames=1):
        if at:
            self.set_clock(at)
        self.stage.script[self.index] = events
        for _ in range(frames):
            seen = self.staged(packet(self.index))
            seen.time = local_time(self._offset_us + seen.t_us)
            self.index += 1
            for output in self.outputs:
                output.write(seen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for output in self.outputs:
            output.close()
