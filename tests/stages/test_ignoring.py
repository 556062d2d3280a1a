import numpy as np

from kinesight import Stream


def test_an_area_wholly_outside_the_picture_is_reported_once(caplog):
    areas = {"poster": "700,0 800,0 800,90", "screen": "100,0 800,0 800,90"}
    with Stream(poses=False, ignore=areas) as stream:
        for width in (160, 160, 320):
            stream.process(np.zeros((120, width, 3), np.uint8))
    assert caplog.messages == [
        "the ignored area 'poster' lies outside the 160x120 picture, so it hides nobody"
    ]
