import dataclasses

from kinesight import Pipeline, Reset, Stage
from kinesight_drivers.frames.frame import ArrayFrame
from tests.media import Counting, numbered, person


class Noting(Stage):
    def __init__(self):
        self.heard = []

    def reset(self, reason):
        self.heard.append(reason)

    def __call__(self, packet):
        self.heard.append(packet.index)


class Eventful(Counting):
    def packets(self, start_us=0):
        for packet in super().packets(start_us):
            packet.lap, packet.reset = (
                int(packet.index >= 2),
                Reset.CUT if packet.index == 3 else None,
            )
            if packet.index >= 4:
                packet = dataclasses.replace(packet, width=48, frame=ArrayFrame(numbered(0, 48)))
            yield packet


def test_a_stage_hears_each_reason_before_its_packet_and_again_in_a_replay(tmp_path):
    expected = [Reset.NEW_SOURCE, 0, 1, Reset.LAP, 2, Reset.CUT, 3, Reset.NEW_SIZE, 4, 5]
    for source, out in ((Eventful(6), [tmp_path / "a.mcap"]), (tmp_path / "a.mcap", [])):
        stage = Noting()
        Pipeline(source, stages=[stage], poses=False, out=out).run()
        assert stage.heard == expected


def test_a_seek_and_a_second_source_are_told_apart():
    stage = Noting()
    pipeline = Pipeline(Counting(3), Counting(1), stages=[stage], poses=False)
    for _ in pipeline:
        if len(stage.heard) == 2:
            pipeline.playback.seek(80_000)
    assert stage.heard == [Reset.NEW_SOURCE, 0, Reset.SEEK, 2, Reset.NEW_SOURCE, 0]


def test_a_function_with_a_reset_of_its_own_is_only_called():
    class Plain:
        fields = "mine"

        def reset(self):
            raise AssertionError

        def __call__(self, packet):
            packet.people = [person()]

    assert len(next(iter(Pipeline(Counting(1), stages=[Plain()], poses=False))).people) == 1


def test_a_new_size_ends_each_visit_and_gives_no_id_twice(data, mirror):
    packets = list(Pipeline(data / "cases/resized.h264", zones="all=0,0 1,0 1,1 0,1"))
    before, after = (
        {each.id for p in part for each in p.people} for part in (packets[:35], packets[35:])
    )
    assert before and after and not before & after
    assert {e["id"] for e in packets[35].extras["zone_events"] if e["event"] == "leave"} == before
