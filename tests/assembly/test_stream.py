"""Frames that the caller brings, and detectors of the caller's own."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from kinesight import Pipeline, Reset, Stream, to_record
from kinesight.settings import SettingsError
from kinesight_drivers.frames.video import VideoFile
from tests.media import Collected, number_of, numbered, person, read_jsonl


def read_number(rgb):
    """Sees a person whose x is the frame's number, and a weak one."""
    keypoints = np.stack([person(x=number_of(rgb)).keypoints, person(x=60).keypoints])
    return SimpleNamespace(
        keypoints=keypoints[..., :2].tolist(), keypoint_scores=keypoints[..., 2], scores=[0.9, 0.1]
    )


def test_a_stream_gives_what_a_pipeline_gives(data, mirror, tmp_path):
    video, options = data / "clips/two_people_walking.mp4", {"zones": "all=0,0 1,0 1,1 0,1"}
    frames = {}
    with Stream(out=tmp_path / "a.jsonl", **options) as stream:
        for index, t_us, frame in VideoFile(video).frames():
            if index < 12:
                frames[t_us] = frame.rgb
                assert stream.process(frame.rgb, t_us=t_us).index == index
    whole = Pipeline(list(frames.values()), fps=VideoFile(video).rate_hz, **options)
    for line, packet in zip(read_jsonl(tmp_path / "a.jsonl"), whole, strict=True):
        expected = to_record(packet)
        assert [each["id"] for each in line["people"]] == [1, 2]
        assert line["zones"]["all"]["ids"] == expected["zones"]["all"]["ids"]
        for ours, theirs in zip(line["people"], expected["people"], strict=True):
            assert ours["box"] == pytest.approx(theirs["box"], abs=0.1)


def test_the_caller_may_fill_one_array_again_and_again():
    output, picture = Collected(), numbered(0)
    with Stream(outputs=[output], detector=read_number, track=False, fps=10) as stream:
        for number in range(5):
            picture[:] = numbered(number)
            (found,) = stream.process(picture).people
            assert found.keypoints[0, 0] == number
    assert [number_of(each.frame.rgb) for each in output.packets] == [0, 1, 2, 3, 4]
    assert output.packets[-1].t_us == 400_000 and output.closed
    assert stream.stats.drivers["inference"] == "read_number"


def test_bad_frames_and_times_are_refused_and_the_stream_goes_on():
    with Stream(poses=False) as stream:
        assert stream.process(numbered(0), t_us=5).reset is Reset.NEW_SOURCE
        for picture, t_us, cause in [
            (numbered(1) / 255, 6, "uint8"),
            (None, 6, "uint8"),
            (numbered(1), 4, "time went back"),
            (numbered(1), 6.5, "whole number"),
        ]:
            with pytest.raises(ValueError, match=cause):
                stream.process(picture, t_us=t_us)
        assert stream.process(numbered(1), t_us=np.int64(6)).reset is None
        assert stream.process(numbered(1, 48), t_us=7).reset is Reset.NEW_SIZE
        stream.reset()
        assert stream.process(numbered(1, 48), t_us=0).first
    with pytest.raises(RuntimeError, match="closed"):
        stream.process(numbered(2), t_us=1)
    with pytest.raises(SettingsError, match="loop"):
        Stream(loop=True)


@pytest.mark.parametrize("kind", [list, iter, np.stack])
def test_a_pipeline_takes_any_iterable_of_arrays(kind):
    packets = list(Pipeline(kind([numbered(n) for n in range(4)]), poses=False, fps=25))
    assert [(number_of(p.frame.rgb), p.t_us) for p in packets] == [
        (n, 40_000 * n) for n in range(4)
    ]


def test_one_array_is_a_still():
    (packet,) = Pipeline(numbered(7), detector=read_number)
    assert packet.still and [each.id for each in packet.people] == [None]


def test_what_is_no_source_stage_or_detector_is_named():
    with pytest.raises(TypeError, match="a source is"):
        Pipeline(7)
    with pytest.raises(TypeError, match="a stage is"):
        Stream(stages=[Collected])
    with pytest.raises(TypeError, match="a detector is"):
        Stream(detector="yolo")


def test_coco_results_are_valid_after_every_frame(tmp_path):
    out = tmp_path / "a.json"
    with Stream(detector=read_number, out=out, fps=10, gate=False, score_threshold=1) as stream:
        stream.process(numbered(0))
    assert json.loads(out.read_text()) == []
    Pipeline([numbered(n) for n in range(3)], detector=read_number, out=out).run()
    results = json.loads(out.read_text())
    assert [(each["image_id"], each["track_id"]) for each in results] == [(0, 1), (1, 1), (2, 1)]
    assert {len(each["keypoints"]) for each in results} == {51}


def test_pycocotools_scores_the_results_of_a_folder(data, mirror, tmp_path):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    photos = sorted(data.glob("coco/images/*"))[:10]
    Pipeline(*photos, out=tmp_path / "a.json", score_threshold=0.05).run()
    truth = COCO(data / "coco/keypoints.json")
    scoring = COCOeval(truth, truth.loadRes(str(tmp_path / "a.json")), "keypoints")
    scoring.params.imgIds = [int(photo.stem) for photo in photos]
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] > 0.2


def test_a_list_of_names_is_not_taken_for_pictures():
    with pytest.raises(ValueError, match=r"a\.mp4 is a name .* Pipeline\(\*names\)"):
        Pipeline(["a.mp4", "b.mp4"], poses=False).run()
