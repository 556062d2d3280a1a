"""Small generated videos in which every frame differs."""

from fractions import Fraction

import av
import numpy as np

from tests.media import repeatable


def make_video(
    path, codec="libx264", options=None, *, count=70, vary_rate=False, size=(96, 64), muxer=None
):
    width, height = size
    rng = np.random.default_rng(count)
    scene = rng.integers(0, 256, (height // 4, (width + count) // 4 + 1, 3), np.uint8)
    scene = scene.repeat(4, 0).repeat(4, 1)
    steps = rng.choice([1, 1, 2, 7], count) if vary_rate else np.ones(count, int)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer) as container:
        stream = container.add_stream(codec, rate=25, options=repeatable(codec, options))
        stream.codec_context.width, stream.codec_context.height = width, height
        stream.codec_context.thread_count = 1
        stream.codec_context.pix_fmt = {"mjpeg": "yuvj420p", "gif": "rgb8"}.get(codec, "yuv420p")
        for index, pts in enumerate(np.cumsum(steps) - steps[0]):
            frame = av.VideoFrame.from_ndarray(scene[:, index : index + width].copy(), "rgb24")
            frame.pts, frame.time_base = int(pts), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def full_decode(path):
    """Every frame as RGB, straight from PyAV."""
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
