"""Loading and compiling what the tracker needs only once somebody is lost or falls."""

import numpy as np

from kinesight.pose import PoseDetector
from kinesight.pose.skeleton import KEYPOINTS
from kinesight.tracking import births, updates
from kinesight.tracking.absence import Room, check_missed
from kinesight.tracking.appearance import look_distance
from kinesight.tracking.background import Background
from kinesight.tracking.flow import NO_MOTION
from kinesight.tracking.squares import anchors_of
from kinesight.tracking.stillness import Stillness
from kinesight.tracking.tracks import body_points, sightings
from kinesight_drivers.frames.frame import ArrayFrame


def warm_up(detector: PoseDetector | None) -> None:
    """Given a `detector`, its follower is loaded too."""
    frame = ArrayFrame(np.zeros((48, 64), np.uint8))
    pose = np.linspace([30, 4, 1], [34, 44, 1], KEYPOINTS, dtype=np.float32)
    tracks, seen = (sightings(pose[None], np.ones(1, np.float32), frame) for _ in range(2))
    track, background = tracks[0], Background()
    background.see(frame.gray, frame.width, NO_MOTION)
    background.foreground(body_points(track))
    births.lies_on(seen[0], track)
    look_distance(track["look"], seen[0]["look"])
    updates.absorb_followed(track, seen[0], True, True)
    check_missed(tracks, np.zeros(1, np.intp), seen, frame, Room(background, Stillness(), False))
    if detector is not None:
        detector.follow(frame, anchors_of(track["joints"], -1j, 40.0))
