"""A stereo camera's frame, saved as an `.npz` of the depth node's six inputs."""

import zlib
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile

from numpy.lib.npyio import NpzFile

from kinesight_drivers.frontend.contract import Array, check_inputs, options_for
from kinesight_drivers.frontend.options import ContractError, MetoakDepthOptions

NAMES = tuple(port.name for port in MetoakDepthOptions(width=8, height=8).inputs)
MAX_ARRAY_BYTES = 32 << 20
"""Far above any valid plane, so that a plane of the wrong dtype gets the more specific error."""


def read_disparity(path: Path) -> dict[str, Array]:
    """The six arrays by name, checked against the contract. Other arrays are ignored."""
    with path.open("rb") as file:
        try:
            with NpzFile(file) as archive:
                arrays = _read(archive)
            check_inputs(options_for(MetoakDepthOptions, arrays, {}), arrays)
        except ContractError as error:
            raise ValueError(f"{path}: {error}") from None
        except (BadZipFile, EOFError, MemoryError, TokenError, ValueError, zlib.error) as error:
            raise ValueError(f"{path} is damaged or not an .npz file: {error}") from error
    return dict(zip(NAMES, arrays, strict=True))


def _read(archive: NpzFile) -> list[Array]:
    if missing := [name for name in NAMES if name not in archive.files]:
        raise ContractError(f"not a disparity frame, as it lacks {', '.join(missing)}")
    assert archive.zip is not None
    for entry in archive.zip.infolist():
        if Path(entry.filename).stem in NAMES and entry.file_size > MAX_ARRAY_BYTES:
            raise ContractError(f"{entry.filename} is too large for one frame of 2048x1536 px")
    return [archive[name] for name in NAMES]
