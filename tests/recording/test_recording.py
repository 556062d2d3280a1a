import json
import subprocess
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, message_factory
from mcap.reader import make_reader
from mcap.writer import Writer

from kinesight import Pipeline
from kinesight.core.record import to_json
from kinesight.core.results import Disparity
from kinesight.events import read_events
from kinesight.recording import RecordingOutput, SegmentOutput, layout
from kinesight.recording.source import RecordingSource
from kinesight_drivers.events import EVENT_DTYPE
from kinesight_drivers.recordings import topics
from tests.media import (
    KINESIGHT,
    Counting,
    number_of,
    numbered,
    packet,
    person,
    read_jsonl,
    room_for,
    wait_until,
    write_video,
)


def record(path, packets, **options):
    output = RecordingOutput(path, **options)
    for each in packets:
        output.write(each)
    output.close()
    return path


def replay(path, start_us=0):
    return list(RecordingSource(path).packets(start_us))


def stored(path):
    """Messages by topic, decoded as a viewer does: from nothing but the file's own schemas."""
    found = {}
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            if channel.message_encoding == "json":
                decoded = json.loads(message.data)
            else:
                files = descriptor_pb2.FileDescriptorSet.FromString(schema.data).file
                decoded = message_factory.GetMessages(files)[schema.name].FromString(message.data)
            found.setdefault(channel.topic, []).append((schema.name, message.log_time, decoded))
    return found


def with_everything(index, start_us=None):
    random = np.random.default_rng(index)
    full = packet(index, [person(7)])
    full.events_start_us = full.t_us - 40_000 if start_us is None else start_us
    full.events, full.events_size = np.zeros(100 * index, EVENT_DTYPE), (320, 240)
    for name, end in (("x", 320), ("y", 240), ("p", 2)):
        full.events[name] = random.integers(0, end, len(full.events))
    full.events["t"] = np.sort(random.integers(full.events_start_us, full.t_us, len(full.events)))
    full.event_picture = lambda: numbered(1)
    y, u, v = (random.integers(0, 256, (64 // n, 96 // n), np.uint8) for n in (1, 2, 2))
    disparity = random.integers(0, 2**16, (64, 96), np.uint16)
    full.disparity = Disparity(y, u, v, disparity, np.float32([0.1]), np.float32([99.9, 48, 32]))
    full.points_m = np.full((64, 96, 3), 1.5, np.float32)
    full.points_m[0, :2] = [[np.nan], [70]]
    return full


def test_everything_captured_comes_back_exactly(tmp_path):
    packets = [with_everything(0), with_everything(1), with_everything(2, start_us=-(2**33))]
    path = record(tmp_path / "new/a.mcap", packets, record_frames="png")
    for before, after in zip(packets, replay(path), strict=True):
        for name in ("source", "index", "t_us", "events_start_us", "events_size"):
            assert getattr(after, name) == getattr(before, name)
        assert np.array_equal(after.frame.rgb, before.frame.rgb)
        assert after.events.dtype == EVENT_DTYPE and np.array_equal(after.events, before.events)
        for ours, theirs in zip(after.disparity, before.disparity, strict=True):
            assert ours.dtype == theirs.dtype and np.array_equal(ours, theirs)
        assert after.people == [] and after.wants_detection


def test_a_viewer_finds_foxglove_schemas_and_no_secret(tmp_path):
    secrets = {"mqtt": "me:hush@hub", "mqtt_password": "hush", "view_token": "hush" * 3}
    packets = [with_everything(1), with_everything(2)]
    found = stored(record(tmp_path / "a.mcap", packets, sources=["rtsp://me:hush@a"], **secrets))
    assert set(found) == set(layout.TOPICS) - {topics.IMAGE}
    name, time_ns, video = found[topics.VIDEO][1]
    assert (name, video.format, video.data[:4]) == ("foxglove.CompressedVideo", "h264", b"\0\0\0\1")
    assert time_ns == video.timestamp.nanos == 80_000_000
    as_jpeg = stored(record(tmp_path / "b.mcap", packets, record_frames="jpeg"))
    name, time_ns, image = as_jpeg[topics.IMAGE][1]
    assert (name, image.format, image.data[:2]) == ("foxglove.CompressedImage", "jpeg", b"\xff\xd8")
    assert time_ns == image.timestamp.nanos == 80_000_000
    name, _, drawn = found[topics.ANNOTATIONS][0]
    assert (name, drawn.texts[0].text) == ("foxglove.ImageAnnotations", "7")
    assert (20.5, 10.5) in [(point.x, point.y) for point in drawn.points[0].points]
    name, _, cloud = found[topics.EVENTS][0]
    assert (name, len(cloud.data)) == ("foxglove.PointCloud", 100 * cloud.point_stride)
    name, _, depth = found[topics.DEPTH][0]
    assert (name, depth.encoding) == ("foxglove.RawImage", "16UC1")
    assert np.frombuffer(depth.data, "<u2")[:3].tolist() == [0, 0, 1500]
    assert found[topics.RESULTS][0][2] == json.loads(to_json(packets[0]))
    ((_, _, settings),) = found[topics.SETTINGS]
    assert settings["record_quality"] == 90 and "hush" not in json.dumps(settings)


def test_changed_settings_are_stored_when_they_change(tmp_path):
    pipeline = Pipeline(Counting(100), poses=False, out=[str(tmp_path / "a.mcap")], max_poses=9)
    for result in pipeline:
        if result.index == 3:
            pipeline.update(max_poses=2)
    assert [s["max_poses"] for *_, s in stored(tmp_path / "a.mcap")[topics.SETTINGS]] == [9, 2]


def test_a_camera_is_stored_under_the_date_and_replayed_on_its_own_clock(tmp_path):
    packets = [packet(index) for index in (250, 251, 254)]
    for each in packets:
        each.captured_ns = time.monotonic_ns()
    path = record(tmp_path / "a.mcap", packets)
    assert abs(stored(path)[topics.PACKET][0][1] / 1e9 - time.time()) < 300
    assert [(p.index, p.t_us) for p in replay(path, 40_000)] == [(251, 10.04e6), (254, 10.16e6)]


def test_start_and_end_as_for_video(tmp_path):
    path = record(tmp_path / "a.mcap", map(packet, range(100)))
    source = RecordingSource(path)
    assert (source.count, source.duration_us, source.rate_hz) == (100, 3_960_000, 25)
    results = list(Pipeline(path, poses=False, start=1.01, end=3))
    assert [number_of(result.frame.rgb) for result in results] == list(range(26, 75))
    assert [result.index for result in results] == list(range(26, 75))


def test_several_sources_in_one_recording_all_reach_the_outputs(tmp_path):
    path, lines = tmp_path / "a.mcap", tmp_path / "a.jsonl"
    Pipeline(Counting(3), Counting(2), poses=False, out=[str(path)]).run()
    results = list(Pipeline(path, poses=False, out=[str(lines)]))
    assert [result.first for result in results] == [True, False, False, True, False]
    assert [line["t_us"] for line in read_jsonl(lines)] == [40_000 * n for n in range(5)]


def test_two_replays_give_the_same_bytes_and_other_settings_other_results(data, mirror, tmp_path):
    path = tmp_path / "a.mcap"
    options = {"size": "321x241", "zones": "all=0,0 1,0 1,1 0,1", "features": True}
    Pipeline(data / "clips/two_people_walking.mp4", end=1, poses=False, out=[str(path)]).run()
    for name, more in (("a", {}), ("b", {}), ("c", {"max_poses": 1})):
        Pipeline(path, out=[str(tmp_path / f"{name}.jsonl")], **options, **more).run()
    assert (tmp_path / "a.jsonl").read_bytes() == (tmp_path / "b.jsonl").read_bytes()
    most = [max(len(r["people"]) for r in read_jsonl(tmp_path / f"{n}.jsonl")) for n in "ac"]
    assert most == [2, 1]


def test_real_events_replay_as_the_original_does(mirror, tmp_path):
    path = tmp_path / "a.mcap"
    Pipeline(mirror / "evt2.raw", out=[str(path)]).run()
    events = np.concatenate([result.events for result in Pipeline(path)])
    assert np.array_equal(events, read_events(mirror / "evt2.raw"))
    original, replayed = (
        list(map(to_json, Pipeline(each, start=0.03, end=0.07)))
        for each in (mirror / "evt2.raw", path)
    )
    assert replayed == original and len(original) == 4


def test_simulated_events_stay_marked(tmp_path):
    path = tmp_path / "a.mcap"
    made = list(Pipeline(Counting(3), poses=False, simulate_events=True, out=[str(path)]))
    assert list(map(to_json, Pipeline(path, poses=False))) == list(map(to_json, made))
    assert made[-1].extras["events"]["simulated"]


@pytest.mark.parametrize("option", ["out", "record_dir"])
def test_privacy_stores_skeletons_only_and_they_replay(tmp_path, option):
    def find_everything(result):
        full = with_everything(result.index)
        for name in ("people", "events", "event_picture", "disparity", "points_m"):
            setattr(result, name, getattr(full, name))

    where = {"out": [str(tmp_path / "a.mcap")], "record_dir": tmp_path}
    options = {"poses": False, "privacy": True, option: where[option]}
    made = list(Pipeline(Counting(20), stages=[find_everything], **options))
    (path,) = tmp_path.glob("*.mcap")
    assert set(stored(path)) == {topics.ANNOTATIONS, topics.RESULTS, topics.SETTINGS, topics.PACKET}
    assert list(map(to_json, Pipeline(path))) == list(map(to_json, made))
    *_, last = Pipeline(path, zones="all=0,0 1,0 1,1 0,1")
    assert last.frame is None and last.extras["zones"]["all"]["ids"] == [7]


def test_the_output_keeps_privacy_by_itself_and_can_leave_frames_out(tmp_path):
    private = stored(record(tmp_path / "a.mcap", [with_everything(1)], privacy=True))
    assert not set(private) & set(layout.RAW_TOPICS)
    (blind,) = replay(record(tmp_path / "b.mcap", [with_everything(1)], record_frames="none"))
    assert (blind.frame, blind.disparity, len(blind.events)) == (None, None, 100)
    assert [someone.id for someone in blind.people] == [7]


def test_a_killed_run_lacks_at_most_its_last_second(tmp_path, caplog):
    video = write_video(tmp_path / "a.mp4", [numbered(n) for n in range(25)])
    path, lines = tmp_path / "a.mcap", tmp_path / "a.jsonl"
    command = [KINESIGHT, "run", video, "--no-poses", "--loop", "--out", path, "--out", lines]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: lines.exists() and lines.read_bytes().count(b"\n") > 55, 200)
        finally:
            process.kill()
    results = list(Pipeline(path, poses=False))
    assert read_jsonl(lines)[-1]["t_us"] - results[-1].t_us <= 1e6
    assert all(number_of(result.frame.rgb) == result.index % 25 for result in results)
    assert "was not closed" in caplog.text


def test_a_full_disk_leaves_a_recording_that_opens_and_can_go_on(tmp_path):
    path = tmp_path / "a.mcap"
    output, refused = RecordingOutput(path), []
    with room_for(200_000):
        for index in range(200):
            try:
                output.write(packet(index))
            except OSError as error:
                assert error.filename == str(path)
                refused.append(index)
    kept = [result.index for result in replay(path)]
    assert kept == list(range(len(kept))) and refused[0] - kept[-1] <= 25
    assert refused == list(range(refused[0], 200))
    output.write(packet(200))
    output.close()
    assert [result.index for result in replay(path)] == [*range(refused[0] + 1), 200]
    assert len(stored(path)[topics.VIDEO]) == refused[0] + 2


def test_any_cut_keeps_whole_packets_and_any_damage_is_named(tmp_path, caplog):
    whole = record(tmp_path / "a.mcap", map(packet, range(40))).read_bytes()
    path, random, lengths = tmp_path / "b.mcap", np.random.default_rng(0), []
    for cut in range(len(whole) // 5, len(whole), len(whole) // 23):
        for tail in (b"", bytes(len(whole))):
            path.write_bytes(whole[:cut] + tail)
            indices = [result.index for result in replay(path)]
            assert indices == list(range(len(indices)))
            lengths.append(len(indices))
    assert lengths == sorted(lengths) and lengths[-1] == 40

    ends = [*random.integers(-len(whole), 0, 40), *random.integers(-9000, 300, 150)]
    for place in ends:
        damaged = bytearray(whole)
        damaged[place] ^= 0x84
        path.write_bytes(damaged)
        caplog.clear()
        try:
            times_us = [result.t_us for result in replay(path)]
        except ValueError as error:
            assert str(path) in str(error)
        else:
            all_us = [40_000 * n for n in range(40)]
            assert times_us == [t_us for t_us in all_us if t_us in times_us]
            assert times_us == all_us or f"{path} is damaged" in caplog.text


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("frames", ["jpeg", "h264"])
@pytest.mark.parametrize("chunk_bytes", [1, 4 << 20])
def test_a_replay_goes_on_after_damage(tmp_path, caplog, monkeypatch, closed, chunk_bytes, frames):
    monkeypatch.setattr(
        "kinesight.recording.writer.Writer", lambda file, **_: Writer(file, chunk_size=chunk_bytes)
    )
    # On a busy machine, real time would end some chunks between keyframes.
    monkeypatch.setattr("kinesight.recording.writer.time", SimpleNamespace(monotonic=lambda: 0.0))
    path = record(tmp_path / "a.mcap", map(packet, range(70)), record_frames=frames)
    with path.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    # The first chunk of each of two frames, which with small chunks is only a part of the frame.
    hit = [
        next(
            c for c in chunks if c.message_end_time >= chunks[0].message_start_time + n * 40_000_000
        )
        for n in (20, 45)
    ]
    content = bytearray(path.read_bytes())
    for chunk in hit:
        content[chunk.chunk_start_offset + chunk.chunk_length - 20] ^= 0x84
    path.write_bytes(content if closed else content[:-4])
    times_ns = [chunks[0].message_start_time + n * 40_000_000 for n in range(70)]
    whole = [
        n
        for n, time_ns in enumerate(times_ns)
        if not any(c.message_start_time <= time_ns <= c.message_end_time for c in hit)
    ]
    if frames == "h264" and chunk_bytes == 1:  # These chunks do not begin with a keyframe.
        whole = [n for n in whole if n not in (*range(20, 27), *range(45, 53))]
    results = list(Pipeline(path, poses=False))
    assert [result.index for result in results] == whole
    assert [number_of(result.frame.rgb) for result in results] == whole
    assert whole[-1] == 69 and len(whole) <= 68
    assert caplog.text.count(f"{path} is damaged") == 1


def test_other_files_are_refused_with_the_cause(tmp_path, monkeypatch):
    def refusal(path):
        with pytest.raises(ValueError, match=path.name) as error:
            replay(path)
        return str(error.value)

    path = tmp_path / "a.mcap"
    path.write_bytes(b"a shopping list")
    assert "not an MCAP file" in refusal(path)
    writer = Writer(str(path))
    writer.start()
    writer.add_message(writer.register_channel("/imu", "json", 0), 0, b"{}", 0)
    writer.finish()
    assert "not a recording by Kinesight" in refusal(path)
    path.write_bytes(record(path, [packet()]).read_bytes()[:500])
    assert "before its first frame" in refusal(path)
    with monkeypatch.context() as later:
        later.setattr(topics, "FORMAT_VERSION", 3)
        record(path, [packet()])
    assert "format 3" in refusal(path)


def test_a_folder_of_segments_replays_past_one_that_a_power_cut_left_empty(tmp_path):
    Pipeline(Counting(60), poses=False, record_dir=tmp_path, record_segment_s=1).run()
    sorted(tmp_path.glob("*.mcap"))[1].write_bytes(b"")
    indices = []
    with pytest.raises(ValueError, match=r"000002.* before its first frame"):
        for result in Pipeline(tmp_path, poses=False):
            indices.append(result.index)
    assert indices == [*range(25), *range(50, 60)]


def test_nothing_written_destroys_nothing(tmp_path):
    (tmp_path / "a.mcap").write_bytes(b"precious")
    record(tmp_path / "a.mcap", [])
    SegmentOutput(record_dir=tmp_path / "segments").close()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"precious"]


def test_segments_stay_under_the_cap_across_restarts_and_spare_other_files(tmp_path):
    folder, name = tmp_path / "segments", "kinesight-{:06}-20200101T000000Z.mcap"
    record(folder / name.format(1), [packet()])
    (folder / name.format(2)).write_text("notes under a segment's name")
    options = {"record_dir": folder, "record_max_gb": 0.001, "record_segment_s": 1}
    Pipeline(Counting(1), poses=False, **options).run()
    next(folder.glob("*-000003-*")).rename(folder / "keep.mcap")
    (folder / name.format(3)).symlink_to(folder / "keep.mcap")
    others = {path: path.read_bytes() for path in folder.iterdir()}

    for first in (0, 400):
        output = SegmentOutput(**options)
        for index in range(first, first + 400):
            output.write(packet(index))
            own = sorted(set(folder.glob("*.mcap")) - set(others))
            assert sum(path.stat().st_size for path in own) <= 1e6
        output.close()
    own = sorted(set(folder.glob("*.mcap")) - set(others))
    assert 0.8e6 < sum(path.stat().st_size for path in own) <= 1e6
    indices = [result.index for path in own for result in replay(path)]
    assert indices == list(range(indices[0], 800))
    assert all(RecordingSource(path).duration_us < 1e6 for path in own)
    assert all(path.read_bytes() == others[path] for path in others if path.suffix == ".mcap")


def test_segments_go_on_after_a_full_disk_and_have_one_writer(tmp_path):
    output = SegmentOutput(record_dir=tmp_path, record_segment_s=1)
    with room_for(0):
        for index in range(100):
            with suppress(OSError):
                output.write(packet(index))
    output.write(packet(100))
    with pytest.raises(RuntimeError, match="another Kinesight"):
        SegmentOutput(record_dir=tmp_path).write(packet())
    output.close()
    assert [[r.index for r in replay(path)] for path in sorted(tmp_path.glob("*.mcap"))] == [
        [0],
        [100],
    ]
