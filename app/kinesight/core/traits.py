"""What kind of thing a source is, which decides the settings that can apply to it."""

from enum import Flag, auto


class Trait(Flag):
    FRAMES = auto()
    EVENTS = auto()
    DEPTH = auto()
    MOTION = auto()
    """Each packet follows on from the last."""
    STORED = auto()
    """It does not set its own pace."""
    REPEATABLE = auto()
    UNTIMED = auto()
    TURNABLE = auto()
    CAMERA = auto()
    ATTACHED = auto()
    """A Pi or USB camera, whose size and rate we choose."""
    ENCRYPTED = auto()
    EVENT_FILE = auto()
    EVENTS_BESIDE = auto()
    PLAYED = auto()
    """It is stored, and only acts as a camera."""

    FILE = STORED | REPEATABLE
    VIDEO = FRAMES | MOTION | TURNABLE
    ANY_CONTENT = FRAMES | EVENTS | DEPTH | MOTION
