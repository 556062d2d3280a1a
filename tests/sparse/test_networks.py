import numpy as np
import pytest
from numpy.testing import assert_allclose

from kinesight import sparse
from kinesight.sparse import SparseTensor
from tests.sparse import obvious


@pytest.mark.parametrize("network", [sparse.MinkowskiNet, sparse.MinkowskiUNet])
def test_a_sample_is_unaffected_by_its_batch(network):
    rng = np.random.default_rng(0)
    samples = [
        sparse.quantize(rng.normal(0, 3, (200, 4)), rng.normal(size=(200, 2))).tensor
        for _ in range(3)
    ]
    run = network(2, 4, 4, widths=(8, 8, 8), seed=0)
    alone = np.concatenate([run(sample).features for sample in samples])
    assert_allclose(run(SparseTensor.batch(samples)).features, alone, atol=1e-5)


def test_the_unet_answers_in_the_inputs_order():
    x = obvious.random_tensor(np.random.default_rng(0), 3)
    run = sparse.MinkowskiUNet(3, 4, seed=0)
    backwards = run(SparseTensor(x.features[::-1], x.coordinates[::-1]))
    assert_allclose(backwards.features[::-1], run(x).features, atol=1e-5)


def test_the_crf_is_mean_field_inference_in_7d():
    rng = np.random.default_rng(0)
    x = obvious.random_tensor(rng, 4, 150, low=-1, high=2)
    x = x.with_features(rng.uniform(-0.3, 0.3, (len(x), 3)))
    crf = sparse.TrilateralCRF(sparse.Linear(3, 4, seed=0), 4, steps=2, colour_cell=0.5)
    weight = crf.pairwise.weight = rng.normal(size=(15, 4, 4))

    cells = np.hstack([x.coordinates // [1, 2, 2, 2, 1], x.features // 0.5]).astype(int)
    nodes, node_of = np.unique(cells, axis=0, return_inverse=True)
    scores = unary = crf.unary(x).features
    for _ in range(2):
        beliefs = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        field = SparseTensor(
            [beliefs[node_of.ravel() == n].mean(axis=0) for n in range(len(nodes))], nodes
        )
        messages = obvious.convolve(field, weight, nodes, sparse.Kernel.cross(3, 7).offsets)
        scores = unary + messages[node_of.ravel()]
    assert_allclose(crf(x).features, scores, atol=1e-4)


def test_layers_at_any_depth_of_lists_and_dicts_are_saved():
    network = sparse.Sequential()
    network.heads = {"a": [[sparse.Linear(1, 1)]]}
    assert list(network.state()) == ["heads.a.0.0.weight", "heads.a.0.0.bias"]


def test_each_stage_has_its_own_depth_and_width():
    """MinkUNet34C, at an eighth of its widths."""
    network = sparse.MinkowskiUNet(
        3,
        20,
        widths=(4, 4, 8, 16, 32),
        decoder_widths=(32, 16, 12, 12),
        blocks=(2, 3, 4, 6, 2, 2, 2, 2),
    )
    assert [len(stage.layers) - 1 for stage in network.down] == [2, 3, 4, 6]
    merges = [stage.layers[0].first.convolution.weight.shape[1:] for stage in network.merge]
    assert merges == [(32 + 16, 32), (16 + 8, 16), (12 + 4, 12), (12 + 4, 12)]
    x = obvious.random_tensor(np.random.default_rng(0), 3)
    assert network(x).features.shape == (len(x), 20)
    with pytest.raises(ValueError, match="one for each of 6 stages"):
        sparse.MinkowskiUNet(3, 20, blocks=(1, 2, 3))
    with pytest.raises(ValueError, match="at least one block"):
        sparse.MinkowskiNet(3, 20, blocks=(1, 0, 3))
