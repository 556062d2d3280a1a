import threading
from concurrent.futures import ThreadPoolExecutor

from kinesight_drivers.inference.cpu import CpuNetwork, OvertakingNetwork
from kinesight_drivers.inference.turns import Turns
from kinesight_tools import strip, to_int8
from tests.media import wait_until
from tests.tools.tiny import noise, tiny_posenet


def test_a_thread_that_asks_again_at_once_goes_to_the_back():
    turns, order = Turns(), []

    def ask(name):
        for _ in range(20):
            with turns:
                order.append(name)
                wait_until(lambda: len(turns._queue) == 2 or len(order) > 57)

    threads = [threading.Thread(target=ask, args=[name]) for name in "abc"]
    with turns:
        for count, thread in enumerate(threads, 1):
            thread.start()
            wait_until(lambda count=count: len(turns._queue) == count)
    for thread in threads:
        thread.join()
    assert "".join(order) == "abc" * 20


def test_cameras_of_different_shapes_each_keep_an_interpreter():
    model, opened = to_int8(strip(tiny_posenet()), signed_input=True), []
    network = CpuNetwork(lambda shape: opened.append(shape) or model)
    with ThreadPoolExecutor(1) as door, ThreadPoolExecutor(1) as aisle:
        for _ in range(5):
            door.submit(network.run, noise(33, 49)).result()
            aisle.submit(network.run, noise(49, 49)).result()
    assert len(opened) == 2


def test_a_small_picture_does_not_wait_behind_a_large_one():
    model, release = to_int8(strip(tiny_posenet()), signed_input=True), threading.Event()
    usual = CpuNetwork(lambda _shape: release.wait() and model)
    network = OvertakingNetwork(usual, CpuNetwork(model))
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(network.run, noise(321, 321))
        wait_until(lambda: usual.is_busy)
        overtaken = network.run(noise(161, 161))
        assert not large.done()
        release.set()
    assert (overtaken[0].values == network.run(noise(161, 161))[0].values).all()
