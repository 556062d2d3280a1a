"""Point clouds on disk: `.npz`, `.ply`, and SemanticKITTI's `.bin` with `.label`."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinesight.core.results import PointCloud
from kinesight.sparse.inputs.clouds import Cloud, as_extrinsics, read_extrinsics
from kinesight.sparse.voxels import IGNORE_LABEL

Matrix = NDArray[np.float64]

_KITTI_FIRST_CLASS = 2  # 0 is unlabelled, and 1 an outlier
_PLY_LABELS = ("label", "class", "classification")


def is_cloud(path: Path) -> bool:
    """Tells clouds from the clips and event recordings that have the same endings."""
    if path.suffix.lower() == ".bin":
        return path.parent.name == "velodyne" or _label_file(path).exists()
    if path.suffix.lower() == ".ply":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return "points.npy" in archive.namelist()
    except zipfile.BadZipFile:  # The reader will report the error.
        return False


def read_cloud(path: Path, extrinsics: Matrix | None = None) -> Cloud:
    """In the world, by `extrinsics` or the file's own. Points that are not finite are left out."""
    cloud, matrix = _read(path, extrinsics, labelled=True)
    cloud = cloud if matrix is None else cloud.moved(matrix)
    finite = np.isfinite(cloud.points)
    return cloud if finite.all() else cloud.part(finite.all(axis=1))


def read_scan(path: Path, extrinsics: Matrix | None = None) -> PointCloud:
    """Every point as the file has it. It needs no labels."""
    cloud, matrix = _read(path, extrinsics, labelled=False)
    return PointCloud(cloud.points, cloud.colours, matrix)


def _read(path: Path, extrinsics: Matrix | None, *, labelled: bool) -> tuple[Cloud, Matrix | None]:
    try:
        arrays = _READERS[path.suffix.lower()](path, labelled)
        if missing := {"points", "labels" if labelled else "points"} - arrays.keys():
            raise ValueError(f"it has no array named {min(missing)!r}")
        points, colours = arrays["points"], arrays.get("colours", arrays.get("colors"))
        if colours is not None and colours.shape == points.shape[:-1]:
            colours = colours[..., None]
        if points.ndim == 3:  # a depth camera's, with a point for each pixel
            points, colours = _rows(points), None if colours is None else _rows(colours)
        cloud = Cloud(points, colours, _whole(arrays["labels"]) if labelled else None)
        matrix = arrays.get("extrinsics", extrinsics)
        return cloud, None if matrix is None else as_extrinsics(matrix)
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path}: {error}") from None


def _whole(labels: NDArray[Any]) -> NDArray[np.int64]:
    if labels.dtype.kind not in "biuf" or (labels % 1 != 0).any():
        raise ValueError("labels must be whole numbers")
    return labels.astype(np.int64).ravel()


def _rows(picture: NDArray[Any]) -> NDArray[Any]:
    return picture.reshape(-1, *picture.shape[2:])


def _read_npz(path: Path, labelled: bool) -> dict[str, NDArray[Any]]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        return dict(arrays)


def _read_ply(path: Path, labelled: bool) -> dict[str, NDArray[Any]]:
    from trimesh.exchange.ply import load_ply

    try:
        with path.open("rb") as file:
            vertex = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
        # CloudCompare puts "scalar_" before the name of each field that it edits.
        columns = {
            name.lower().removeprefix("scalar_"): np.reshape(vertex["data"][name], vertex["length"])
            for name in vertex["properties"]
        }
        arrays = {"points": np.column_stack([columns[axis] for axis in "xyz"])}
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"it is not a whole PLY file of points ({error})") from None
    if names := [name for name in _PLY_LABELS if name in columns]:
        arrays["labels"] = columns[names[0]]
    elif labelled:
        raise ValueError(f"its points need a property named {' or '.join(_PLY_LABELS)}")
    if columns.keys() >= {"red", "green", "blue"}:
        arrays["colours"] = np.column_stack([columns[name] for name in ("red", "green", "blue")])
    return arrays


def _label_file(scan: Path) -> Path:
    beside = scan.with_suffix(".label")
    return beside if beside.exists() else scan.parent.parent / "labels" / beside.name


def _read_kitti(path: Path, labelled: bool) -> dict[str, NDArray[Any]]:
    if path.stat().st_size % 16:
        raise ValueError("it is not whole float32 rows of x, y, z and remission")
    scan = np.fromfile(path, "<f4").reshape(-1, 4)
    arrays = {"points": scan[:, :3], "colours": scan[:, 3:]}
    if labelled:
        labels = np.fromfile(_label_file(path), "<u4").astype(np.int64) & 0xFFFF
        arrays["labels"] = np.where(labels < _KITTI_FIRST_CLASS, IGNORE_LABEL, labels)
    return arrays


_READERS = {".npz": _read_npz, ".ply": _read_ply, ".bin": _read_kitti}
CLOUD_SUFFIXES = _READERS.keys()


def sequence_extrinsics(frames: list[Path]) -> list[Matrix | None]:
    """Each frame's line of the sequence's poses.txt, if it has one."""
    folder = frames[0].parent
    folder = folder.parent if folder.name == "velodyne" else folder
    if not (path := folder / "poses.txt").exists():
        return [None] * len(frames)
    poses = read_extrinsics(path)
    if len(poses) != len(frames):
        raise ValueError(f"{path} has {len(poses)} matrices for {len(frames)} frames")
    if not (calibration := folder / "calib.txt").exists():
        return list(poses)
    # KITTI's poses are the camera's, and Tr maps scanner to camera coordinates.
    try:
        numbers = calibration.read_text().partition("Tr:")[2].split()[:12]
        to_camera = _square(np.array(numbers, np.float64).reshape(3, 4))
        to_scanner = np.linalg.inv(to_camera)
    except ValueError:
        raise ValueError(f"{calibration} has no line `Tr:` with a 3x4 transform") from None
    return [to_scanner @ _square(pose) @ to_camera for pose in poses]


def _square(matrix: Matrix) -> Matrix:
    return np.vstack([matrix, [0, 0, 0, 1]])
