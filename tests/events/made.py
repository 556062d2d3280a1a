"""Made-up events, and plain encoders for them."""

import numpy as np

from kinesight.events import make_events

HEADERS = {
    "evt2": "EVT2",
    "evt3": "EVT3",
    "evt21": "EVT21",
    "evt21_legacy": "EVT21;endianness=legacy",
}


def random_events(count, span_us=100_000, width=64, height=48, start_us=0, seed=0):
    rng = np.random.default_rng(seed)
    x, y, p = (rng.integers(0, limit, count) for limit in (width, height, 2))
    return make_events(x, y, p, start_us + np.sort(rng.integers(0, span_us, count)))


def same(first, second):
    return len(first) == len(second) and all((first[n] == second[n]).all() for n in "xypt")


def encode(events, encoding):
    """As a camera would: the clock's high part is sent often enough to show each wrap."""
    low_bits, high_bits = (12, 12) if encoding == "evt3" else (6, 28)
    words, high = [], None
    for x, y, p, t in events.tolist():
        while high != t >> low_bits:
            longest = 1 << high_bits - 2
            high = t >> low_bits if high is None else min(t >> low_bits, high + longest)
            words.append((8 << high_bits | high % (1 << high_bits), 0))
        if encoding == "evt3":
            words += [(0x6000 | t & 0xFFF, 0), (y, 0), (0x2000 | p << 11 | x, 0)]
        else:
            base = x if encoding == "evt2" else x & ~31
            words.append((p << 28 | (t & 63) << 22 | base << 11 | y, 1 << x - base))
    pairs = np.array(words, "<u4").reshape(-1, 2)
    if encoding.startswith("evt21"):
        return (pairs if encoding == "evt21_legacy" else pairs[:, ::-1]).tobytes()
    return pairs[:, 0].astype("<u2" if encoding == "evt3" else "<u4").tobytes()


def write_raw(path, events, encoding="evt2", size=(64, 48)):
    header = f"% format {HEADERS[encoding]};height={size[1]};width={size[0]}\n% end\n"
    path.write_bytes(header.encode() + encode(events, encoding))
    return path
