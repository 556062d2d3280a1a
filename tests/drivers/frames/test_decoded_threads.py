"""The network, the tracker and the outputs all ask one frame for its pixels, from their threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np

from kinesight_drivers.frames.decoded import DecodedFrame


def test_threads_that_convert_one_frame_at_once_get_the_right_picture():
    picture = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    jpeg, decoder = cv2.imencode(".jpg", picture)[1].tobytes(), av.CodecContext.create("mjpeg", "r")
    together = threading.Barrier(3)

    def fresh():
        return DecodedFrame(decoder.decode(av.Packet(jpeg))[0])

    def rgb_of(frame):
        together.wait()
        return frame.rgb

    expected = fresh().rgb
    with ThreadPoolExecutor(3) as pool:
        for _ in range(200):
            first, *others = pool.map(rgb_of, [fresh()] * 3)
            assert all(np.array_equal(each, expected) for each in (first, *others))
            assert all(each is first for each in others)
