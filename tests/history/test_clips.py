"""Clips: what they show, what they are called, and how they stay under the cap."""

import os
import tracemalloc
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial

import av
import cv2
import numpy as np
import pytest

from kinesight import Packet, Pipeline
from kinesight.history import History
from kinesight.history.clip_folder import ClipFolder, may_show
from kinesight.outputs.history import clips, clock
from kinesight.outputs.history.shots import PreRoll
from kinesight.settings import SettingsError
from kinesight_drivers.frames.frame import ArrayFrame
from tests.history.happenings import Camera, Scripted, knock, smoke
from tests.history.test_store import no_file_may_grow
from tests.media import Counting, number_of, wait_until


@pytest.fixture
def folder(db):
    return db.parent / "clips"


def pictures(path):
    with av.open(str(path)) as video:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)]


def numbers(path):
    return [number_of(picture) for _, picture in pictures(path)]


class Unpeopled(Scripted):
    """So that no skeleton hides a picture's number."""

    def __call__(self, packet):
        super().__call__(packet)
        packet.people = []


def run(db, script, frames=100, stage=Unpeopled, **options):
    options = {"clip_before_s": 0.4, "clip_after_s": 0.2, "clip_fps": 25, **options}
    Pipeline(
        Counting(frames),
        stages=[stage(script)],
        poses=False,
        history=db,
        clip_dir=db.parent / "clips",
        filmed_at="2027-01-02 08:30",
        **options,
    ).run()
    return list(History(db).events())


def test_each_event_links_to_the_seconds_around_it_and_to_its_own_picture(db, folder):
    script = {3: [knock()], 50: [knock()], 53: [knock(event="ring"), smoke()], 98: [knock()]}
    early, first, second, alarm, late = events = run(db, script)
    assert numbers(early.clip) == list(range(9))
    assert (first.clip, numbers(first.clip)) == (second.clip, list(range(40, 59)))
    assert numbers(alarm.clip) == list(range(43, 59))
    assert numbers(late.clip) == list(range(88, 100))
    for event, frame in zip(events, (3, 50, 53, 53, 98), strict=True):
        assert number_of(cv2.imread(str(event.thumbnail))) == frame
        at = {round(time, 3): number_of(picture) for time, picture in pictures(event.clip)}
        assert at[event.clip_offset_s] == frame
    assert first.clip == folder / "kinesight-20270102-083002-camera-door-knock.mp4"
    assert alarm.clip.name == "kinesight-20270102-083002-camera-alarm-smoke.urgent.mp4"
    assert len(list(folder.iterdir())) == 4 + 5


def test_a_busy_scene_is_cut_into_clips_of_a_lower_rate(db, monkeypatch):
    monkeypatch.setattr(clips, "LONGEST_CLIP_S", 1)
    events = run(
        db, {frame: [knock()] for frame in range(20, 80, 10)}, clip_after_s=0.5, clip_fps=5
    )
    assert len({event.clip for event in events}) == 3
    assert numbers(events[0].clip) == [14, 19, 20, 24, 29, 30, 34, 39, 40]


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        ("alarm", [False, False, False, True]),
        ("Ring, smoke", [False, True, False, True]),
        (["a:b:call", "door:ring"], [False, True, True, False]),
    ],
)
def test_only_the_chosen_events_get_a_clip(db, chosen, expected):
    script = {1: [knock(), knock(event="ring"), knock("A:b"), smoke()]}
    assert [bool(e.clip) for e in run(db, script, 3, clip_events=chosen)] == expected


def test_an_unknown_event_is_refused_with_the_choices(db, folder, caplog):
    with pytest.raises(SettingsError, match=r"no event called 'nock'; it has .*knock"):
        run(db, {}, clip_events="nock")
    assert not db.parent.exists()
    camera = partial(Pipeline, Counting(1, 0), poses=False, clip_dir=folder)
    with pytest.raises(SettingsError, match="no event called 'falls'"):
        camera(clip_events="falls", falls=True).run()
    camera(clip_events="fall").run()  # Another camera of the same file may have `falls`.
    assert "no event called 'fall'" in caplog.text


@pytest.mark.parametrize(
    ("chosen", "warning"),
    [("Door:enter", ""), ("dor:enter", "no zone is called 'dor'"), ("door:in", "no line is")],
)
def test_an_unknown_place_is_reported(db, caplog, chosen, warning):
    run(db, {}, 1, clip_events=chosen, zones={"DOOR": "0,0 1,0 1,1"})
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_the_kinds_of_movers_can_be_chosen(folder, caplog):
    scene = np.full((40, 120, 160), 200, np.uint8)
    for number, picture in enumerate(scene):
        picture[40:80, 3 * number : 3 * number + 30] = 60
    options = {"poses": False, "simulate_events": True, "zones": {"all": "0,0 1,0 1,1 0,1"}}
    moving = partial(Pipeline, list(scene), clip_dir=folder, **options)
    with pytest.raises(SettingsError, match=r"no event called 'visit'; it has .*motion visit"):
        moving(clip_events="visit").run()
    moving(clip_events="all:motion visit").run()
    assert len(list(folder.glob("*-all-enter.mp4"))) == 1 and not caplog.text
    moving(clip_events="visit", realtime=True, end=0.1).run()  # It may be for another camera.
    assert "no event called 'visit'" in caplog.text


def test_only_the_way_from_the_history_to_its_clips_must_be_utf8(db, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9.c")
    with pytest.raises(SettingsError, match=r"caf\ufffd\.c, since that path is not UTF-8"):
        Pipeline(Counting(1), poses=False, history=db, clip_dir=odd).run()
    assert not list(tmp_path.iterdir())
    (event,) = run(odd / "history.db", {1: [knock()]}, 3)
    assert event.clip.exists()


def test_under_privacy_there_are_skeletons_and_no_pixels(db):
    (event,) = run(db, {5: [knock()]}, 12, Scripted, privacy=True)
    assert event.clip.name.endswith(".skeletons.mp4")
    for picture in [cv2.imread(str(event.thumbnail)), *(each for _, each in pictures(event.clip))]:
        assert picture[:, 64:].max() < 16 < 100 < picture[:, :64].max()


@pytest.mark.parametrize(
    "name", ["../../up", "=1+1 <b>", "Küche.skeletons", "\U00020000" * 64, "-"]
)
def test_names_stay_text(db, folder, name):
    for _ in range(2):
        (event, *_) = run(db, {0: [knock(name)]}, 2, camera_name=name)
    assert (event.camera, event.place, event.clip.parent) == (name, name, folder)
    assert event.clip.suffixes == [".mp4"]
    assert len(list(folder.glob("*.mp4"))) == 2
    assert sorted(path.name for path in db.parent.iterdir()) == ["clips", "history.db"]


def test_the_cap_takes_the_oldest_clips_and_spares_alarms_and_other_files(db, folder):
    folder.mkdir(parents=True)
    own = folder / "holiday.mp4"
    own.write_bytes(bytes(2_000_000))
    script = {frame: [knock()] for frame in range(100, 1500, 100)} | {40: [smoke()]}
    alarm, *knocks = run(db, script, 1500, clip_max_gb=0.001, clip_before_s=1.5)
    kept = [bool(event.clip) for event in knocks]
    assert kept == sorted(kept) and kept[-1] and not kept[0]
    assert [bool(event.thumbnail) for event in knocks] == kept
    assert alarm.clip
    assert 500_000 < sum(path.stat().st_size for path in folder.glob("kinesight-*")) <= 1_000_000
    assert own.stat().st_size == 2_000_000


def test_alarms_cannot_crowd_out_all_else(folder):
    clips_in = ClipFolder(folder, "hall", 1000)
    for second in range(12):
        stem = clips_in.new_stem(
            datetime(2027, 1, 2, 8, 0, second), ["x"], urgent=second < 9, skeletons=False
        )
        clips_in.save(clips_in.video(stem), bytes(100))
        os.utime(clips_in.video(stem), (second, second))
    clips_in.make_room(200, set())
    assert sorted(int(path.name[23:25]) for path in folder.iterdir()) == list(range(4, 12))


def test_the_next_start_finishes_what_a_crash_left(db, folder):
    with Camera(history=db, clip_dir=folder, clip_fps=25) as hall:
        hall.sees(knock(), frames=60)
        wait_until(lambda: [p for p in folder.glob("*.part") if p.stat().st_size > 60_000])
        (partial,) = folder.glob("*.part")
        crashed = partial.read_bytes()
    partial.with_suffix("").unlink()
    partial.write_bytes(crashed[:-1000])
    leftovers = [partial.name.replace("knock", "ring"), f".partial-{partial.name}"]
    others = partial.name.replace("camera", "shed")
    for name in (*leftovers, others):
        (folder / name).write_bytes(crashed[:700])
    (event,) = History(db).events()
    assert (event.clip, event.thumbnail.exists()) == (None, True)
    with Camera(history=db, clip_dir=folder):
        pass
    (event,) = History(db).events()
    assert 12 <= len(pictures(event.clip)) < 60
    assert {path.name for path in folder.iterdir()} == {
        event.clip.name,
        event.thumbnail.name,
        others,
    }


def test_a_full_disk_leaves_only_clips_that_play(db, folder):
    def has_failed(*events):
        try:
            hall.sees(*events)
        except OSError:
            return True

    with (
        suppress(OSError),
        Camera(clip_dir=folder, clip_before_s=0, clip_after_s=120) as hall,
    ):
        hall.sees(knock(), frames=60)
        wait_until(lambda: [p for p in folder.glob("*.part") if p.stat().st_size > 30_000])
        with no_file_may_grow():
            if not has_failed(smoke()):
                wait_until(has_failed)
            recording = hall.output._clips._open
            wait_until(lambda: not has_failed() and all(clip.was_cut for clip in recording))
        wait_until(lambda: not any(has_failed() for _ in range(100)))
        hall.sees(knock(event="ring"), frames=10)
    found = sorted(path.name.split("-", 4)[4] for path in folder.glob("*.mp4"))
    assert found == ["door-knock.mp4", "door-ring.mp4"]
    assert all(pictures(path) for path in folder.glob("*.mp4"))
    assert all(cv2.imread(str(path)) is not None for path in folder.glob("*.jpg"))


def test_a_clip_is_finished_when_its_camera_goes_away(folder, monkeypatch):
    monkeypatch.setattr(clips, "_STALL_S", 0.05)
    with Camera(clip_dir=folder) as hall:
        hall.sees(smoke())
        wait_until(lambda: list(folder.glob("*.mp4")))


def test_the_pre_roll_of_a_large_picture_is_small():
    scene = cv2.resize(
        np.random.default_rng(0).integers(0, 256, (54, 96, 3), np.uint8), (1920, 1080)
    )
    pre_roll = PreRoll(5, 640, 15)
    tracemalloc.start()
    for index in range(180):
        if pre_roll.is_due(t_us := index * 33_333):
            pre_roll.add(Packet("camera", index, t_us, 1920, 1080, ArrayFrame(scene.copy())))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(pre_roll.shots) in (75, 76)
    assert held < 8_000_000
    assert pre_roll.shots[0].drawn().shape == (360, 640, 3)


def test_cameras_with_like_names_keep_their_clips_apart(folder):
    names = ["front door", "front-door", "front_door", "Front door", "門" * 20, "門" * 21]
    for name in names:
        own = ClipFolder(folder, name, 1000)
        stem = own.new_stem(datetime(2027, 1, 2), ["x"], urgent=False, skeletons=False)
        assert [each for each in names if may_show(f"{stem}.mp4", each, privacy=False)] == [name]
        own.recover()
        own.save(own.partial(stem), b"being written")
    assert len(list(folder.iterdir())) == len(names)


def days_ago(days):
    return datetime.now() - timedelta(days)


def saved_clip(folder, camera, age_days, filmed=datetime(2020, 1, 1)):
    own = ClipFolder(folder, camera, 1000)
    stem = own.new_stem(filmed, ["x"], urgent=True, skeletons=False)
    paths = {own.video(stem), own.thumbnail(stem, 1), own.thumbnail(stem, 2)}
    for path in paths:
        own.save(path, b"x")
        os.utime(path, (days_ago(age_days).timestamp(),) * 2)
    return paths


def test_clips_go_with_their_camera_s_history(db, folder):
    now = days_ago(0).isoformat()
    with Camera(now, history=db, camera_name="old shed", history_days=10) as shed:
        shed.sees()
        wait_until(lambda: shed.output._journal._pruned)
    old = saved_clip(folder, "camera", 4) | saved_clip(folder, "old shed", 12)
    kept = saved_clip(folder, "camera", 1) | saved_clip(folder, "old shed", 4)
    kept |= saved_clip(folder, "of another history", 99) | {folder / "mine.mp4"}
    (folder / "mine.mp4").touch()
    os.utime(folder / "mine.mp4", (0, 0))
    for options in ({"live": False, "history_days": 2}, {"history_days": 0}):
        with Camera(now, history=db, clip_dir=folder, **options) as camera:
            camera.sees()
        assert set(folder.iterdir()) == old | kept
    with Camera(now, history=db, clip_dir=folder, history_days=2) as camera:
        camera.sees()
        wait_until(lambda: not any(path.exists() for path in old))
    assert set(folder.iterdir()) == kept


def test_clips_from_before_the_clock_was_set_are_not_taken_for_old(db, folder):
    clock.TIMESYNC.mkdir()
    old, wrong = saved_clip(folder, "camera", 50), days_ago(60)
    with Camera(wrong.isoformat(), history=db, clip_dir=folder, clip_after_s=0) as camera:
        camera.sees(knock(), frames=3)
        wait_until(lambda: set(folder.glob("*.mp4")) - old)
        new = set(folder.iterdir()) - old
        for path in new:
            os.utime(path, (wrong.timestamp(),) * 2)
        camera.sees(at=days_ago(0).isoformat())
        wait_until(lambda: not any(path.exists() for path in old))
    (event,) = History(db).events()
    assert set(folder.iterdir()) == new == {event.clip.resolve(), event.thumbnail.resolve()}
