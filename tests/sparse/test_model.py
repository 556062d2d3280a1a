import json

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from numpy.testing import assert_array_equal

from kinesight.sparse import Cloud, Model, Movement, load_model
from kinesight.sparse.model import Description

# As stored by format 1. Files that users have must go on opening.
FORMAT_1 = {
    "encoding": {"kind": "clouds", "voxel_m": 0.1, "frames": 2, "colours": 3, "height": False},
    "classes": ["floor", "wall"],
    "widths": [4, 8],
    "blocks": 1,
    "kernel": "hybrid",
    "crf": {"steps": 3, "space_cell": 2, "colour_cell": 0.25},
}


@pytest.fixture
def saved(tmp_path):
    description = Description.model_validate(FORMAT_1)
    model = Model(description, description.build(seed=0))
    model.save(tmp_path / "model.safetensors")
    return model, tmp_path / "model.safetensors"


def test_a_file_describes_itself_and_gives_the_same_answers(saved):
    model, path = saved
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata()["kinesight_sparse"] == "2"
        assert json.loads(file.metadata()["description"]) == FORMAT_1
        assert file.get_tensor("unary.down.0.layers.1.first.convolution.weight").shape == (29, 4, 8)
    rng = np.random.default_rng(0)
    frames = [Cloud(rng.random((200, 3)), rng.random((200, 3))) for _ in range(3)]
    assert_array_equal(load_model(path).segment(*frames), model.segment(*frames[1:]))
    with pytest.raises(ValueError, match="clouds cannot classify"):
        model.classify(Movement(np.zeros((1, 17, 3)), np.zeros(1)))


@pytest.mark.parametrize(
    ("version", "changes", "cause"),
    [
        ("3", {}, "format 3.*upgrade"),
        ("", {}, "not a sparse network"),
        ("1", {"widths": [4, 9]}, "do not fit"),
        ("1", {"blocks": 10**9}, "damaged: blocks"),
        ("1", {"widths": [1024] * 8, "blocks": 8}, "at most"),
    ],
)
def test_other_files_are_refused(saved, version, changes, cause):
    model, path = saved
    metadata = {"kinesight_sparse": version, "description": json.dumps(FORMAT_1 | changes)}
    safetensors.numpy.save_file(model.network.state(), path, metadata)
    with pytest.raises(ValueError, match=f"model.safetensors.*{cause}"):
        load_model(path)


@pytest.mark.parametrize("length", [0, 20, -1])
def test_a_cut_file_is_refused(saved, length):
    _, path = saved
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match="not a whole safetensors file"):
        load_model(path)
