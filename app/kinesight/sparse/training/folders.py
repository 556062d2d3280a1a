"""Reading a folder of training data, whatever it holds."""

import os
from pathlib import Path
from typing import Any

from kinesight.settings.events import EventSettings
from kinesight.settings.sparse import READING_KEYS, TrainSettings
from kinesight.sparse.training.class_folders import read_class_folders
from kinesight.sparse.training.cloud_files import CLOUD_SUFFIXES, is_cloud
from kinesight.sparse.training.dataset import Dataset
from kinesight.sparse.training.sequences import read_sequences
from kinesight.sparse.training.splits import files_under, split_folders


def read_dataset(
    folder: str | os.PathLike[str], settings: TrainSettings | None = None, **options: Any
) -> Dataset:
    """Class folders of recordings or pose clips, recordings with label files, or point clouds.

    `options` are training settings, and `sensor_size`, `columns` and `time_unit` for event files.
    """
    reading = EventSettings.of(**{key: options.pop(key) for key in READING_KEYS if key in options})
    settings = TrainSettings.of(settings, **options)
    root = Path(folder)
    if root.is_file():
        return read_class_folders({"train": root}, settings, reading)
    splits = split_folders(root)
    if any(map(is_cloud, files_under(splits["train"], CLOUD_SUFFIXES))):
        return read_sequences(root, splits, settings)
    return read_class_folders(splits, settings, reading)
