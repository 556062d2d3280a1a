from contextlib import closing

import av
import numpy as np
import pytest

from kinesight.outputs.video import VideoOutput
from kinesight_drivers.frames.video import VideoFile
from kinesight_drivers.frames.writer import VideoWriter
from tests.media import number_of, numbered, packet, room_for


def seen(path):
    return [(t_us, number_of(frame.rgb)) for _, t_us, frame in VideoFile(path).frames()]


@pytest.mark.parametrize("fragmented", [False, True])
@pytest.mark.parametrize("step_us", [40_000, 1_000_000])
def test_an_open_file_of_a_quiet_scene_lacks_a_second_at_most(tmp_path, fragmented, step_us):
    with closing(VideoWriter(tmp_path / "a.mp4", fragmented=fragmented)) as writer:
        for index in range(70):
            writer.write(np.zeros((64, 96, 3), np.uint8), index * step_us)
            if index > 30 and index % 5 == 0:
                assert seen(tmp_path / "a.mp4")[-1][0] >= index * step_us - 1_000_000
    assert len(seen(tmp_path / "a.mp4")) == 70
    assert (b"moof" in (tmp_path / "a.mp4").read_bytes()) == fragmented
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert container.duration == 70 * step_us


def test_a_sped_up_video_is_saved_as_often(tmp_path):
    with closing(VideoOutput(tmp_path / "a.mp4", live=True, speed=50)) as output:
        for index in range(50):
            output.write(packet(index))
        assert len(seen(tmp_path / "a.mp4")) >= 25


@pytest.mark.parametrize("room", [100, 70_000])
def test_it_plays_on_a_full_disk_and_goes_on_when_there_is_room(tmp_path, room):
    path, refused = tmp_path / "a.mp4", []
    with closing(VideoWriter(path, fragmented=True)) as writer:
        with room_for(room):
            for number in range(100):
                try:
                    writer.write(numbered(number), 40_000 * number)
                except OSError as error:
                    assert error.filename == str(path)
                    refused.append(number)
        if room > 100:
            assert len(seen(path)) >= refused[0] - 14 > 0
        for number in range(100, 120):
            writer.write(numbered(number), 40_000 * number)
    kept = [number for number in range(120) if number not in refused[1:]]
    assert seen(path) == [(40_000 * number, number) for number in kept]


def test_without_room_for_the_plain_copy_the_fragmented_one_stays(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4")
    for number in range(20):
        writer.write(numbered(number), 40_000 * number)
    (tmp_path / ".partial-a.mp4").symlink_to("/dev/full")
    writer.close()
    assert len(seen(tmp_path / "a.mp4")) == 20
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


def test_a_camera_that_was_away_for_a_day_does_not_end_the_file(tmp_path):
    with closing(VideoWriter(tmp_path / "a.mp4", fragmented=True)) as writer:
        for number, t_s in enumerate([0, 1, 86_400, 86_401]):
            writer.write(numbered(number), t_s * 1_000_000)
    assert [t_us / 1e6 for t_us, _ in seen(tmp_path / "a.mp4")] == [0, 1, 21_601, 21_602]
