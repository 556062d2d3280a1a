"""The folder of clips: what its files are called, and when they are deleted."""

import hashlib
import logging
import os
import re
import struct
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

# The marks after the dots are ours alone, since a name that is made here holds no dot.
_NAME = re.compile(
    r"(?P<stem>kinesight-\d{8}-\d{6}-(?P<camera>\w*)-[\w-]*"
    r"(?P<urgent>\.urgent)?(?P<skeletons>\.skeletons)?)"
    r"(?P<ending>\.mp4|\.mp4\.part|(\.\d+)?\.jpg)"
)
_HIDDEN = ".partial-"
"""Begins the name of a file that is being copied or saved, here and by the video writer."""
_WORD_BYTES = 48
_BOX = struct.Struct(">I4s")
_log = logging.getLogger(__name__)


def may_show(name: str, camera: str, *, privacy: bool) -> bool:
    """Whether a file is one of a camera's finished clips or thumbnails, and may leave."""
    match = _NAME.fullmatch(name)
    if match is None or match["camera"] != _camera_word(camera) or match["ending"] == ".mp4.part":
        return False
    return bool(match["skeletons"]) or not privacy


class ClipFolder:
    """Only files with the names that it gives are ever counted or deleted."""

    def __init__(self, path: Path, camera: str, cap_bytes: int) -> None:
        self.path = path
        self.cap_bytes = cap_bytes
        self._camera = _camera_word(camera)
        self._named: set[str] = set()
        self._named_at = ""
        self._known: dict[str, tuple[re.Match[str], os.stat_result]] = {}

    def new_stem(self, time: datetime, words: list[str], *, urgent: bool, skeletons: bool) -> str:
        """A name that no clip has, such as `kinesight-20270102-134539-hall-door-enter`."""
        second = f"{time:%Y%m%d-%H%M%S}"
        if second != self._named_at:
            self._named, self._named_at = set(), second
        name = "-".join(["kinesight", second, self._camera, *map(_word, words)])
        marks = ".urgent" * urgent + ".skeletons" * skeletons
        for number in count(1):
            stem = name + (f"-{number}" if number > 1 else "") + marks
            files = self.video(stem), self.partial(stem), self.thumbnail(stem, 1)
            if stem not in self._named and not any(map(os.path.exists, files)):
                break
        self._named.add(stem)
        return stem

    def video(self, stem: str) -> Path:
        return self.path / f"{stem}.mp4"

    def partial(self, stem: str) -> Path:
        """Where a clip is until it is finished."""
        return self.path / f"{stem}.mp4.part"

    def thumbnail(self, stem: str, number: int) -> Path:
        return self.path / (f"{stem}.jpg" if number == 1 else f"{stem}.{number}.jpg")

    def save(self, path: Path, content: bytes) -> None:
        """Write a file whole, or not at all."""
        self.path.mkdir(parents=True, exist_ok=True)
        hidden = path.with_name(_HIDDEN + path.name)
        try:
            hidden.write_bytes(content)
            hidden.replace(path)
        finally:
            hidden.unlink(missing_ok=True)

    def finish(self, stem: str) -> None:
        """Give a clip its name once it is safely on the disk. Of a cut one, keep what plays."""
        partial = self.partial(stem)
        with suppress(FileNotFoundError):
            with partial.open("r+b") as file:
                playable = file.truncate(_playable_bytes(file.fileno()))
                os.fsync(file.fileno())
            if playable:
                partial.replace(self.video(stem))
            else:
                partial.unlink()

    def recover(self) -> None:
        """Finish the clips that this camera was writing when it was killed."""
        for path in self.path.glob(f"{_HIDDEN}kinesight-*"):
            match = _NAME.fullmatch(path.name.removeprefix(_HIDDEN))
            if match and match["camera"] == self._camera:
                path.unlink(missing_ok=True)
        for match, _ in self._files():
            if match["ending"] == ".mp4.part" and match["camera"] == self._camera:
                self.finish(match["stem"])

    def make_room(self, wanted_bytes: int, keep: set[str]) -> None:
        """Delete the oldest clips. Urgent ones go last while they take under half of the cap."""
        clips = defaultdict(list)
        for match, stat in self._files():
            clips[match["stem"], bool(match["urgent"])].append((match[0], stat))
        sizes = {clip: sum(stat.st_size for _, stat in files) for clip, files in clips.items()}
        excess = sum(sizes.values()) + wanted_bytes - self.cap_bytes
        if excess <= 0:
            return
        oldest_first = sorted(clips, key=lambda clip: max(s.st_mtime_ns for _, s in clips[clip]))
        spared, spared_bytes = set(), 0
        for clip in reversed([clip for clip in oldest_first if clip[1]]):
            spared_bytes += sizes[clip]
            if spared_bytes <= self.cap_bytes / 2:
                spared.add(clip)
        for clip in sorted(oldest_first, key=spared.__contains__):
            if excess > 0 and clip[0] not in keep:
                for name, _ in clips[clip]:
                    (self.path / name).unlink(missing_ok=True)
                excess -= sizes[clip]
                _log.debug("deleted %s to stay under clip_max_gb", clip[0])

    def expire(self, kept_from_us: Mapping[str, int], keep: set[str]) -> None:
        """Delete the clips that these cameras wrote before their given times.

        The date in a name is that of the filming, which for a video may be long before.
        """
        limits_us = {_camera_word(camera): time_us for camera, time_us in kept_from_us.items()}
        self._known.clear()  # Another camera may have put its clips' dates right.
        files = [(match, stat) for match, stat in self._files() if match["camera"] in limits_us]
        recent = {m["stem"] for m, stat in files if stat.st_mtime * 1e6 >= limits_us[m["camera"]]}
        for match, _ in files:
            if match["stem"] not in recent and match["stem"] not in keep:
                (self.path / match[0]).unlink(missing_ok=True)

    def redate(self, written_us: Mapping[str, int]) -> None:
        """Set the times at which clips were written, by their stems."""
        for match, _ in self._files():
            if time_us := written_us.get(match["stem"]):
                with suppress(FileNotFoundError):
                    os.utime(self.path / match[0], ns=(1000 * time_us, 1000 * time_us))
        self._known.clear()

    def _files(self) -> list[tuple[re.Match[str], os.stat_result]]:
        """Listed anew each time, since owners and other cameras use the folder too."""
        known, self._known = self._known, {}
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                if entry.name in known and not entry.name.endswith(".part"):
                    self._known[entry.name] = known[entry.name]
                elif (match := _NAME.fullmatch(entry.name)) and entry.is_file():
                    with suppress(FileNotFoundError):
                        self._known[entry.name] = match, entry.stat()
        return list(self._known.values())


def _word(name: str) -> str:
    """Letters and digits in any script, and `_` for the rest."""
    return re.sub(r"\W+", "_", name).encode()[:_WORD_BYTES].decode(errors="ignore")


def _camera_word(name: str) -> str:
    """A name that had to be changed gets a digest, so that different cameras stay different."""
    word = _word(name)
    return word if word == name else f"{word}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def _playable_bytes(descriptor: int) -> int:
    """Where an MP4's last whole piece of video ends, with whatever describes it."""
    size = os.fstat(descriptor).st_size
    offset = playable = 0
    while len(head := os.pread(descriptor, _BOX.size, offset)) == _BOX.size:
        length, kind = _BOX.unpack(head)
        offset += length
        if length < _BOX.size or offset > size:
            break
        if kind == b"mdat" or (playable and kind != b"moof"):
            playable = offset
    return playable
