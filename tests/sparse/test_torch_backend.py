"""The engine beside dense PyTorch, its gradients, and the two backends beside each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from kinesight import sparse
from kinesight.sparse import Kernel, SparseTensor
from tests.sparse.obvious import random_tensor

torch = pytest.importorskip("torch")
torch.set_num_threads(1)  # on a busy machine its threads wait long for each other
F = torch.nn.functional
pytestmark = pytest.mark.kernels

BACKENDS = {
    "numpy": lambda array: np.asarray(array, np.float32),
    "torch on the numba kernels": lambda array: torch.tensor(array, dtype=torch.float32),
    "torch alone": lambda array: torch.tensor(array, dtype=torch.float64),
}
if torch.cuda.is_available():
    BACKENDS["cuda"] = lambda array: torch.tensor(array, dtype=torch.float32, device="cuda")
on_each_backend = pytest.mark.parametrize("convert", BACKENDS.values(), ids=BACKENDS)
in_2d_and_3d = pytest.mark.parametrize("d", [2, 3])


def assert_equals_dense(y, dense):
    batch, *place = (y.coordinates // (1, *y.stride)).T
    found = torch.as_tensor(y.features).cpu()
    assert_allclose(found, dense.numpy()[batch, :, *place], atol=1e-4)


def dense_of(x, side):
    return torch.tensor(x.dense((side,) * x.dimensions), dtype=torch.float64)


@on_each_backend
@in_2d_and_3d
@pytest.mark.parametrize(
    ("size", "stride", "dilation"), [(3, 1, 1), (3, 2, 1), (3, 1, 2), (2, 2, 1), (5, 3, 1)]
)
def test_convolution_equals_dense(convert, d, size, stride, dilation):
    rng = np.random.default_rng(0)
    x = random_tensor(rng, d, 20 * d**2, low=0, high=8)
    weight, bias = rng.normal(size=(size**d, 3, 4)), rng.normal(size=4)
    y = sparse.convolve(
        x.with_features(convert(x.features)),
        convert(weight),
        Kernel.cube(size, d),
        convert(bias),
        stride=stride,
        dilation=dilation,
    )
    dense_weight = torch.tensor(weight).permute(2, 1, 0).reshape(4, 3, *[size] * d)
    padding = (size - 1) // 2 * dilation
    convolve = getattr(F, f"conv{d}d")
    assert_equals_dense(
        y, convolve(dense_of(x, 8), dense_weight, torch.tensor(bias), stride, padding, dilation)
    )


@on_each_backend
@in_2d_and_3d
@pytest.mark.parametrize("size", [2, 3])
def test_transposed_convolution_equals_dense_everywhere(convert, d, size):
    rng = np.random.default_rng(0)
    x, weight = random_tensor(rng, d, 20, low=1, high=5), rng.normal(size=(size**d, 3, 4))
    coarse = SparseTensor(convert(x.features), x.coordinates * (1, *[2] * d), stride=2)
    y = sparse.convolve(coarse, convert(weight), Kernel.cube(size, d), stride=2, transposed=True)
    dense_weight = torch.tensor(weight).permute(1, 2, 0).reshape(3, 4, *[size] * d)
    transpose = getattr(F, f"conv_transpose{d}d")
    expected = transpose(dense_of(x, 6), dense_weight, stride=2, padding=(size - 1) // 2)
    assert_allclose(y.dense(expected.shape[2:]), expected, atol=1e-4)


@on_each_backend
@in_2d_and_3d
@pytest.mark.parametrize(("size", "stride"), [(2, 2), (3, 1), (3, 2)])
def test_pooling_equals_dense(convert, d, size, stride):
    x = random_tensor(np.random.default_rng(0), d, 20 * d**2, low=0, high=8)
    dense, window = dense_of(x, 8), (size, stride, (size - 1) // 2)
    present = (dense != 0).double()
    largest, average = getattr(F, f"max_pool{d}d"), getattr(F, f"avg_pool{d}d")
    expected = {
        "max": largest(dense.masked_fill(dense == 0, -torch.inf), *window),
        "sum": average(dense, *window, divisor_override=1),
        "mean": average(dense, *window) / average(present, *window),
    }
    x = x.with_features(convert(x.features))
    for how, pooled in expected.items():
        assert_equals_dense(sparse.pool(x, Kernel.cube(size, d), how, stride=stride), pooled)


HYBRID, STEP = Kernel.hybrid(3, 4), Kernel.cube((2, 2, 2, 1), 4)
OPERATIONS = {
    "convolution": lambda x, w: sparse.convolve(x, w, HYBRID, w[0, 0]),
    "strided and dilated": lambda x, w: sparse.convolve(x, w, HYBRID, stride=2, dilation=2),
    "transposed": lambda x, w: sparse.convolve(
        sparse.pool(x, STEP, "sum", stride=2), w[:8], STEP, stride=2, transposed=True
    ),
    "max": lambda x, w: sparse.pool(x, HYBRID, "max"),
    "mean": lambda x, w: sparse.pool(x, HYBRID, "mean", stride=2),
    "global": lambda x, w: sparse.concatenate(
        *(sparse.global_pool(x, how) for how in ("max", "mean", "sum"))
    ),
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_gradcheck(operation):
    rng = np.random.default_rng(0)
    x = random_tensor(rng, 4, 25, channels=2, low=-1, high=1)
    arrays = x.features, rng.normal(size=(29, 2, 2))
    inputs = [torch.tensor(each, dtype=torch.float64, requires_grad=True) for each in arrays]
    assert torch.autograd.gradcheck(
        lambda f, w: operation(x.with_features(f), w).features, inputs, fast_mode=True
    )


def small_crf(**options):
    return sparse.TrilateralCRF(sparse.MinkowskiUNet(3, 2, 4, widths=(3, 4), seed=0), 2, **options)


def test_gradcheck_through_the_crf_to_every_weight():
    module = sparse.TorchModule(small_crf(colour_cell=2)).double()
    x = random_tensor(np.random.default_rng(0), 4, 40, low=-2, high=2)
    names, weights = zip(*module.named_parameters(), strict=True)

    def run(*weights):
        return torch.func.functional_call(
            module, dict(zip(names, weights, strict=True)), x
        ).features

    assert torch.autograd.gradcheck(run, weights, fast_mode=True)
    assert all(each.any() for each in torch.autograd.grad(run(*weights).square().sum(), weights))


@pytest.mark.parametrize(("inputs", "outputs", "stride"), [(1, 5, 1), (7, 16, 2), (20, 35, 1)])
def test_the_numba_gradients_equal_torchs(inputs, outputs, stride):
    rng = np.random.default_rng(0)
    x = random_tensor(rng, 2, 1500, inputs, low=-15, high=15)
    arrays, gradients = (x.features, rng.normal(size=(9, inputs, outputs)) / 5), []
    for dtype in (torch.float32, torch.float64):
        f, w = (torch.tensor(each, dtype=dtype, requires_grad=True) for each in arrays)
        y = sparse.convolve(x.with_features(f), w, Kernel.cube(3, 2), stride=stride)
        gradients.append(torch.autograd.grad(y.features.sin().sum(), (f, w)))
    for found, expected in zip(*gradients, strict=True):
        assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


NETWORKS = {
    "3D net": (3, lambda: sparse.MinkowskiNet(3, 5, seed=0)),
    "4D net": (4, lambda: sparse.MinkowskiNet(3, 5, 4, widths=(8, 12), blocks=2, seed=0)),
    "3D U-Net": (3, lambda: sparse.MinkowskiUNet(3, 5, seed=0)),
    "tesseract U-Net": (
        4,
        lambda: sparse.MinkowskiUNet(3, 5, 4, widths=(8, 12), kernel="tesseract", seed=0),
    ),
    "CRF": (4, small_crf),
}


@pytest.mark.parametrize(("d", "make"), NETWORKS.values(), ids=NETWORKS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_numpy_and_torch_agree_after_training_steps(d, make, dtype):
    x = random_tensor(np.random.default_rng(0), d, 300, low=-5, high=5)
    module = sparse.TorchModule(make()).to(dtype)
    optimiser = torch.optim.SGD(module.parameters(), 0.01)
    for _ in range(2):
        (module(x).features - 1).square().mean().backward()
        optimiser.step()
    found = module.export()(x).features
    assert_allclose(found, module.eval()(x).features.detach(), atol=1e-4)
    assert np.abs(found - make()(x).features).max() > 1e-2


@pytest.mark.parametrize(("d", "make"), NETWORKS.values(), ids=NETWORKS)
def test_networks_take_empty_input(d, make):
    empty = SparseTensor(np.empty((0, 3)), np.empty((0, 1 + d), int))
    output = sparse.TorchModule(make())(empty)
    output.features.sum().backward()
    assert output.features.shape == make()(empty).features.shape == (0, output.channels)


def test_batch_norm_equals_torchs_in_training_and_after():
    x = random_tensor(np.random.default_rng(0), 2)
    layer, reference = sparse.BatchNorm(3), torch.nn.BatchNorm1d(3)
    for training in (True, False):
        layer.training = training
        expected = reference.train(training)(torch.tensor(x.features)).detach()
        assert_allclose(layer(x).features, expected, atol=1e-5)
