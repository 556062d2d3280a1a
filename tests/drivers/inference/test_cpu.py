import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from kinesight_drivers.inference.cpu import CpuNetwork
from kinesight_tools import strip, to_int8
from tests.tools.tiny import noise, tiny_posenet

MODEL = to_int8(strip(tiny_posenet()), signed_input=True)


def test_threads_and_changing_sizes_do_not_mix_results_up():
    pictures = [noise(33 + 16 * (seed % 3), 49, seed) for seed in range(30)]
    expected = [CpuNetwork(MODEL).run(picture)[2].values for picture in pictures]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(CpuNetwork(MODEL, copies=2).run, pictures))
    for picture, outputs, values in zip(pictures, results, expected, strict=True):
        assert values.shape == (4, picture.shape[1] // 16 + 1, 64)
        assert np.array_equal(outputs[2].values, values)


def test_memory_does_not_grow_with_the_number_of_sizes():
    network = CpuNetwork(MODEL)
    pictures = noise(1601, 1601)
    network.run(pictures)
    before = psutil.Process().memory_info().rss
    for side in range(1601, 1000, -16):
        network.run(pictures[:side, :side])
    assert psutil.Process().memory_info().rss - before < 60e6  # Keeping them all takes 300 MB.


def test_a_size_that_fails_costs_no_interpreter():
    network = CpuNetwork(MODEL)
    for seed in range(8):
        assert network.run(noise(33 + 16 * seed, 49, seed))[0].values.shape[1] == 3 + seed
        with pytest.raises(RuntimeError):
            network.run(np.zeros((33, 49, 5), np.uint8))


def test_the_runtime_keeps_quiet_and_c_can_still_write_to_stderr():
    script = (
        "import ctypes, sys, numpy; from kinesight_drivers.inference.cpu import CpuNetwork\n"
        "CpuNetwork(sys.stdin.buffer.read()).run(numpy.zeros((49, 65, 3), 'uint8'))\n"
        "ctypes.CDLL(None).perror(b'heard')"
    )
    done = subprocess.run([sys.executable, "-c", script], input=MODEL, capture_output=True)
    assert done.stderr.startswith(b"heard")
