"""Tiny models, each trained once."""

import pytest

from tests.sparse import scenes


def _train(folder, **options):
    pytest.importorskip("torch")
    from kinesight.sparse.training import Trainer, read_dataset

    options = {"widths": (8, 16), "holdout": 0.25, "threads": 1, **options}
    data = read_dataset(folder, **options)
    path = folder.with_suffix(".safetensors")
    Trainer(data, **options).fit().save(path)
    return data, path


@pytest.fixture(scope="session")
def sweeps(tmp_path_factory):
    return scenes.write_sweeps(tmp_path_factory.mktemp("sweeps"))


@pytest.fixture(scope="session")
def trained_events(sweeps):
    return _train(sweeps, epochs=10, batch_size=6)


@pytest.fixture(scope="session")
def trained_poses(tmp_path_factory):
    return _train(scenes.write_actions(tmp_path_factory.mktemp("actions")), epochs=12, batch_size=6)


@pytest.fixture(scope="session")
def trained_clouds(tmp_path_factory):
    rooms = scenes.write_rooms(tmp_path_factory.mktemp("rooms"), {"train": 4, "val": 1}, frames=3)
    return _train(rooms, epochs=8, frames=2, crf=True, voxel_m=0.15, height=True, learning_rate=0.1)
