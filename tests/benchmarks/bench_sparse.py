"""The sparse engine beside spconv's CPU build, on a LiDAR scan."""

import functools
import time
import tracemalloc
import warnings

import numba
import numpy as np

from kinesight import sparse
from kinesight_drivers.simd import load, multiply_add, total
from tests.benchmarks.harness import side_by_side, table
from tests.reference import DATA

THREADS = 2
CUBE = sparse.Kernel.cube(3, 3)


@functools.cache
def scan_cells():
    """The scan at 5 cm, in the order of the scanner. spconv takes no negative coordinates."""
    points = np.fromfile(DATA / "semantickitti/000000.bin", np.float32).reshape(-1, 4)[:, :3]
    voxels = sparse.quantize(points, voxel_size=0.05)
    first = np.unique(voxels.inverse, return_index=True)[1]
    cells = voxels.tensor.coordinates[np.argsort(first)]
    return (cells - cells.min(axis=0)).astype(np.int32)


def coarse_cells():
    return np.unique(scan_cells() // [1, 32, 32, 32], axis=0).astype(np.int32)


def random_features(cells, channels):
    return np.random.default_rng(0).standard_normal((len(cells), channels), np.float32)


class Spconv:
    """Runs our layers' weights through spconv, so that both sides compute the same thing."""

    def __init__(self, cells):
        with warnings.catch_warnings(action="ignore"):
            import spconv.pytorch
        import torch

        self.torch, self.spconv = torch, spconv.pytorch
        self.cells = torch.from_numpy(cells)
        self.shape = ((cells[:, 1:].max(axis=0) // 64 + 1) * 64).tolist()

    def tensor(self, features):
        return self.spconv.SparseConvTensor(
            self.torch.from_numpy(features), self.cells, self.shape, batch_size=1
        )

    def convolution(self, layer, level):
        offsets, inputs, outputs = layer.weight.shape
        size = round(offsets ** (1 / 3))
        if size == 1:
            matrix = self.torch.from_numpy(layer.weight[0])
            return lambda x: x.replace_feature(x.features @ matrix)
        options = {"bias": False, "indice_key": f"{size} at {level}"}
        if layer.transposed:
            peer = self.spconv.SparseInverseConv3d(inputs, outputs, size, **options)
        elif size == 2:
            peer = self.spconv.SparseConv3d(inputs, outputs, size, stride=2, **options)
        else:
            peer = self.spconv.SubMConv3d(inputs, outputs, size, **options)
        weight = layer.weight.transpose(2, 0, 1).reshape(outputs, size, size, size, inputs)
        peer.weight.data = self.torch.from_numpy(weight.copy())
        return peer.eval().requires_grad_(False)

    def unit(self, unit, level):
        """With the batch norm folded and the rest in place, which is the peer at its best."""
        convolve = self.convolution(unit.convolution, level)
        factor, term = map(self.torch.from_numpy, unit.norm.folded())

        def run(x, residual=None):
            x = convolve(x)
            self.torch.addcmul(term, x.features, factor, out=x.features)
            if residual is not None:
                x.features.add_(residual.features)
            if unit.relu:
                x.features.relu_()
            return x

        return run

    def layer(self, layer, level):
        if isinstance(layer, sparse.ResidualBlock):
            first, second = self.unit(layer.first, level), self.unit(layer.second, level)
            shortcut = self.unit(layer.shortcut, level) if layer.shortcut else lambda x: x
            return lambda x: second(first(x), shortcut(x))
        if isinstance(layer, sparse.Sequential):
            parts = [self.layer(part, level) for part in layer.layers]
            return lambda x: functools.reduce(lambda x, part: part(x), parts, x)
        return self.unit(layer, level)

    def unet(self, network):
        stem, head = self.unit(network.stem, 0), self.convolution(network.head, 0)
        down = [self.layer(layer, 1 + level) for level, layer in enumerate(network.down)]
        up = [self.layer(layer, len(down) - i) for i, layer in enumerate(network.up)]
        merge = [self.layer(layer, len(down) - i - 1) for i, layer in enumerate(network.merge)]

        def run(x):
            x, skips = stem(x), []
            for layer in down:
                skips.append(x.features)
                x = layer(x)
            for layer, block in zip(up, merge, strict=True):
                x = layer(x)
                x = block(x.replace_feature(self.torch.cat([x.features, skips.pop()], dim=1)))
            return head(x)

        return run


def compare(job, ours, theirs, peer):
    peer.torch.set_num_threads(1)  # with more, spconv's CPU scatter races and its sums go wrong
    expected = theirs().features.numpy()
    assert np.abs(ours().features - expected).max() <= 1e-4 * np.abs(expected).max()
    peer.torch.set_num_threads(THREADS)
    mine, other = side_by_side(ours, theirs, seconds=2, rounds=3)
    return {
        "Job": job,
        "Kinesight, ms": mine * 1e3,
        "spconv, ms": other * 1e3,
        "Ratio": other / mine,
    }


def convolution_rows(name, cells, channels):
    peer, features = Spconv(cells), random_features(cells, channels)
    layer = sparse.Convolution(channels, channels, CUBE, seed=0)
    theirs = peer.convolution(layer, 0)
    mapped = sparse.SparseTensor(features, cells)
    peer_mapped = theirs(peer.tensor(features)).replace_feature(peer.torch.from_numpy(features))
    name = f"{name} ({len(cells):,} voxels), {channels} channels"
    yield compare(
        f"{name}: map and convolution",
        lambda: layer(sparse.SparseTensor(features, cells)),
        lambda: theirs(peer.tensor(features)),
        peer,
    )
    yield compare(
        f"{name}: convolution alone", lambda: layer(mapped), lambda: theirs(peer_mapped), peer
    )


def unet_row(cells, widths):
    peer, features = Spconv(cells), random_features(cells, 4)
    network = sparse.MinkowskiUNet(4, 20, widths=widths, seed=0)
    theirs = peer.unet(network)
    return compare(
        f"Scan: U-Net of widths {', '.join(map(str, widths))}, maps included",
        lambda: network(sparse.SparseTensor(features, cells)),
        lambda: theirs(peer.tensor(features)),
        peer,
    )


@table
def sparse_speed():
    sparse.set_threads(THREADS)
    cells = scan_cells()
    return [
        *convolution_rows("Scan", cells, 32),
        *convolution_rows("Scan at 1.6 m", coarse_cells(), 64),
        unet_row(cells, (16, 32, 48, 64)),
        unet_row(cells, (32, 32, 64, 128, 256)),
    ]


@numba.njit
def multiply_in_registers(values, products):
    """As many multiply-adds as the processor can do, since none waits for memory or another."""
    w, s = load(values, 0, 16), values[0]
    a, b, c, d, e, f = w, w * 2, w * 3, w * 4, w * 5, w * 6
    for _ in range(products // (6 * 16)):
        a, b, c = multiply_add(a, s, w), multiply_add(b, s, w), multiply_add(c, s, w)
        d, e, f = multiply_add(d, s, w), multiply_add(e, s, w), multiply_add(f, s, w)
    return total(a + b + c + d + e + f)


def peak_row(cells, channels):
    peer, features = Spconv(cells), random_features(cells, channels)
    peer.torch.set_num_threads(1)
    layer, x = sparse.Convolution(channels, channels, CUBE), sparse.SparseTensor(features, cells)
    theirs = peer.convolution(layer, 0)
    mapped = theirs(peer.tensor(features)).replace_feature(peer.torch.from_numpy(features))
    products = len(x.map.kernel_map(x.map, CUBE).source.rows) * channels**2
    mine, other, least = side_by_side(
        lambda: layer(x),
        lambda: theirs(mapped),
        lambda: multiply_in_registers(np.ones(16, np.float32), products),
        seconds=2,
        clock=time.thread_time,
    )
    return {
        "Channels": channels,
        "Kinesight, ms": mine * 1e3,
        "spconv, ms": other * 1e3,
        "Ratio": other / mine,
        "Peak, ms": least * 1e3,
        "Share of the peak": f"{least / mine:.0%}",
        "Ratio at the peak": other / least,
    }


@table
def sparse_peak():
    sparse.set_threads(1)
    return [peak_row(coarse_cells(), channels) for channels in (32, 64, 128, 256)]


@table
def sparse_scaling():
    sparse.set_threads(THREADS)
    layer = sparse.Convolution(32, 32, CUBE, seed=0)
    jobs = {}
    for copies in (1, 10):
        cells = np.concatenate(
            [scan_cells() + np.array([0, 0, 4000 * i, 0]) for i in range(copies)]
        )
        features = random_features(cells, 32)
        jobs[len(cells)] = lambda f=features, c=cells: layer(sparse.SparseTensor(f, c))
    rows = []
    for (count, job), seconds in zip(jobs.items(), side_by_side(*jobs.values()), strict=True):
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            {
                "Voxels": f"{count:,}",
                "Map and convolution, ms": seconds * 1e3,
                "ns per voxel": seconds * 1e9 / count,
                "Peak memory, MB": peak / 1e6,
                "Bytes per voxel": peak / count,
            }
        )
    return rows
