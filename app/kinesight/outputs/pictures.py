"""Drawn stills."""

from collections.abc import Iterable
from pathlib import Path

from kinesight.core.files import atomic_path
from kinesight.core.packet import Packet
from kinesight.core.parts import Output
from kinesight.outputs.drawing import draw
from kinesight_drivers.frames.images import write_image


class PictureOutput(Output):
    """One file that holds the newest picture or, `numbered`, `name_000000.jpg` and onwards."""

    def __init__(
        self,
        path: Path,
        *,
        numbered: bool = False,
        inputs: Iterable[Path] = (),
    ) -> None:
        self._path = path
        self._numbered = numbered
        self._written = 0
        self.name = str(self._file("NNNNNN"))
        folder, prefix = path.parent.resolve(), f"{path.stem}_"
        for each in map(Path.resolve, inputs if numbered else ()):
            number = each.stem.removeprefix(prefix)
            if number.isdigit() and each == folder / self._file(number).name:
                raise ValueError(f"{self.name} would overwrite the input {each.name}")

    def write(self, packet: Packet) -> None:
        with atomic_path(self._file(f"{self._written:06d}")) as partial:
            write_image(partial, draw(packet))
        self._written += 1

    def _file(self, number: str) -> Path:
        return self._path.with_stem(f"{self._path.stem}_{number}") if self._numbered else self._path
