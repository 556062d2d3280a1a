import numpy as np
import pytest
from PIL import Image

from kinesight import Pipeline, Stream
from kinesight_drivers.frames.frame import ArrayFrame, turned
from tests.media import number_of, numbered, write_video


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_every_kind_of_picture_is_turned_and_a_recording_only_once(tmp_path, degrees):
    stored = np.ascontiguousarray(np.rot90(numbered(77), degrees // 90))
    Image.fromarray(stored).save(tmp_path / "a.png")
    video = write_video(tmp_path / "a.mp4", [stored])
    options = {"poses": False, "camera_rotation": degrees}
    packets = list(Pipeline(video, tmp_path / "a.png", [stored], **options))
    packets += Pipeline(video, realtime=True, out=tmp_path / "a.mcap", **options)
    packets += Pipeline(tmp_path / "a.mcap", **options)
    with Stream(**options) as stream:
        packets.append(stream.process(stored))
    seen = [(each.width, each.height, number_of(each.frame.rgb)) for each in packets]
    assert seen == [(96, 64, 77)] * 6


def test_each_form_of_a_turned_frame_agrees():
    original = ArrayFrame(numbered(5))
    original.pixel_aspect = 2
    frame = turned(original, 90)
    assert frame.pixel_aspect == 0.5
    assert (frame.gray == np.rot90(original.gray, -1)).all()
    assert (frame.resized(32, 48) == ArrayFrame(frame.rgb).resized(32, 48)).all()
