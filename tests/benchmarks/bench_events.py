"""Event decoding, seeking and tensors, beside the fastest installable peers, on one thread."""

import tempfile
import time
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from kinesight import events as ke
from kinesight.events.windows import shifted
from kinesight_drivers.events import join
from kinesight_drivers.events.prophesee_header import read_header
from tests.benchmarks.harness import side_by_side, table
from tests.reference import DATA

COUNT = 20_000_000
WINDOW_US = 10_000
PEER_BLOCK = 1 << 16  # NumPy is much quicker while its temporaries stay in the cache
WIDTH, HEIGHT = 640, 480
SPARKLERS = DATA / "events" / "sparklers_evt2.raw"
TONIC_DTYPE = np.dtype([("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")])

race = partial(side_by_side, seconds=0.3, rounds=3, clock=time.thread_time)


def tile_raw(source, out, word_type):
    """Repeat a real recording word for word, moving only its TIME_HIGH words on."""
    header = read_header(source)
    words = np.fromfile(source, word_type, offset=header.length)
    bits = 8 * words.itemsize - 4
    is_high = words >> bits == 8
    highs = (words[is_high] & (1 << bits) - 1).astype(np.int64)
    highs -= highs[0]
    with out.open("wb") as file:
        file.write(source.read_bytes()[: header.length])
        for tile in range(-(-COUNT // len(ke.read_events(source)))):
            words[is_high] = 8 << bits | (highs + tile * (highs[-1] + 1)) % (1 << bits)
            file.write(words.data)
    return out


def evt2_as_evt21(source, out):
    """The same events; neighbours that share a row, a time and a polarity share a word."""
    words = np.fromfile(source, "<u4", offset=read_header(source).length).astype(np.uint64)
    is_event = words >> 29 == 0
    bit = np.where(is_event, words >> 11 & 31, 0).astype(np.uint64)
    heads = words - (bit << 11)
    starts = np.flatnonzero(np.r_[True, (heads[1:] != heads[:-1]) | (bit[1:] <= bit[:-1])])
    masks = np.bitwise_or.reduceat(is_event.astype(np.uint64) << bit, starts)
    header = f"% format EVT21;height={HEIGHT};width={WIDTH}\n% end\n".encode()
    out.write_bytes(header + (heads[starts] << 32 | masks).tobytes())
    return out


@contextmanager
def recordings():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        evt2 = tile_raw(SPARKLERS, folder / "evt2.raw", "<u4")
        ke.convert_events(evt2, folder / "events.dat")
        yield {
            "EVT2": evt2,
            "DAT": folder / "events.dat",
            "EVT2.1": evt2_as_evt21(evt2, folder / "evt21.raw"),
            "EVT3": tile_raw(DATA / "events" / "gen41_evt3.raw", folder / "evt3.raw", "<u2"),
            "EVT3, sparse": tile_raw(
                DATA / "events" / "ros_vga_triggers_evt3.raw", folder / "sparse.raw", "<u2"
            ),
        }


def total(batches):
    return sum(map(len, batches))


def our_readers(path):
    return {
        "streamed": lambda: total(ke.EventReader(path)),
        "10 ms windows": lambda: total(ke.EventReader(path, delta_t=WINDOW_US)),
        "whole": lambda: len(ke.read_events(path)),
    }


def expelliarmus_readers(path, encoding):
    from expelliarmus import Wizard

    return {
        "streamed": lambda: total(Wizard(encoding, path, chunk_size=65_536).read_chunk()),
        "10 ms windows": lambda: total(
            Wizard(encoding, path, time_window=WINDOW_US).read_time_window()
        ),
        "whole": lambda: len(Wizard(encoding).read(path)),
    }


def evt3_readers(path):
    import evt3

    def batches():
        return evt3.decode_file_batches(str(path), batch_bytes=1 << 18)

    def windows():
        """It has no windows of its own, so its batches are cut as a user would cut them."""
        parts, end_us = [], np.uint64(WINDOW_US)
        for batch in filter(len, batches()):
            columns = [batch.x, batch.y, batch.p, batch.t]
            while columns[3][-1] >= end_us:
                cut = columns[3].searchsorted(end_us)
                parts.append([column[:cut] for column in columns])
                yield (
                    parts[0]
                    if len(parts) == 1
                    else [*map(np.concatenate, zip(*parts, strict=True))]
                )[3]
                parts, columns = [], [column[cut:] for column in columns]
                end_us += np.uint64(WINDOW_US)
            parts.append(columns)

    return {
        "streamed": lambda: total(batches()),
        "10 ms windows": lambda: total(windows()),
        "whole": lambda: len(evt3.decode_file(str(path))),
    }


@table
def event_decoding():
    rows = []
    with recordings() as paths:
        peers = {
            "EVT2": ("expelliarmus", expelliarmus_readers(paths["EVT2"], "evt2")),
            "DAT": ("expelliarmus", expelliarmus_readers(paths["DAT"], "dat")),
            "EVT2.1": ("our EVT2", our_readers(paths["EVT2"])),
            "EVT3": ("evt3", evt3_readers(paths["EVT3"])),
            "EVT3, sparse": ("evt3", evt3_readers(paths["EVT3, sparse"])),
        }
        for name, (peer, theirs) in peers.items():
            for mode, ours in our_readers(paths[name]).items():
                millions = ours() / 1e6
                our_s, their_s = race(ours, theirs[mode])
                rows.append(
                    {
                        "Format": name,
                        "Read": mode,
                        "Kinesight, M events/s": millions / our_s,
                        "Peer": peer,
                        "Peer, M events/s": millions / their_s,
                        "Ratio": their_s / our_s,
                    }
                )
    return rows


@table
def event_seeking():
    rows = []
    with tempfile.TemporaryDirectory() as name:
        raw = tile_raw(SPARKLERS, Path(name) / "events.raw", "<u4")
        for path in (raw, *(raw.with_suffix(suffix) for suffix in (".dat", ".npy", ".h5"))):
            if path != raw:
                ke.convert_events(raw, path)
            with ke.EventReader(path) as reader:
                times_s = []
                for t_us in (3_500_000, *np.random.default_rng(0).integers(0, 3_500_000, 20)):
                    started = time.thread_time()
                    reader.seek_time(t_us)
                    times_s.append(time.thread_time() - started)
            (scan_s,) = race(our_readers(path)["streamed"], rounds=1)
            rows.append(
                {
                    "Format": path.suffix,
                    "Reading it all, ms": 1e3 * scan_s,
                    "First seek, ms": 1e3 * times_s[0],
                    "Later seeks, ms": 1e3 * float(np.median(times_s[1:])),
                }
            )
    return rows


@cache
def tensor_inputs():
    """Lists of (events, window length): one long window, and the recording's own 10 ms."""
    events = ke.read_events(SPARKLERS)
    events["t"] -= events["t"][0]
    period_us = 96_000
    tiles = -(-COUNT // len(events))
    long = join([shifted(events, tile * period_us) for tile in range(tiles)])
    edges = np.searchsorted(events["t"], np.arange(0, period_us, WINDOW_US))
    short = [
        (shifted(events[start:stop], -number * WINDOW_US), WINDOW_US)
        for number, (start, stop) in enumerate(pairwise(edges))
    ]
    return {"20 million": [(long, tiles * period_us)], "10 ms": short}


def as_dtype(windows, dtype):
    converted = []
    for events, total_us in windows:
        copy = np.zeros(len(events), dtype)
        for name in "xypt":
            copy[name] = events[name]
        converted.append((copy, total_us))
    return converted


def over(windows, build):
    def run():
        for events, total_us in windows:
            build(events, total_us)

    return run


def ours(name, dtype=np.float32):
    builder, shape = {
        "histo": (ke.histo, (5, 2)),
        "diff": (ke.diff, (5, 1)),
        "binary_frame": (ke.binary_frame, (5, 2)),
        "timesurface": (ke.timesurface, (1, 2)),
        "exponential": (ke.ExponentialSurface(30_000), (1, 2)),
        "event_cube": (partial(ke.event_cube, split_polarity=False), (1, 5)),
    }[name]
    out = np.zeros((*shape, HEIGHT, WIDTH), dtype)
    return lambda events, total_us: builder(events, out, total_us)


def numpy_peer(name):
    all_cells = np.empty(COUNT + 10**6, np.intp)

    def build(events, total_us):
        cells = all_cells[: len(events)]
        for start in range(0, len(events), PEER_BLOCK):
            block = events[start : start + PEER_BLOCK]
            plane = block["t"] * 5 // total_us
            plane = plane if name == "diff" else 2 * plane + block["p"]
            cells[start : start + PEER_BLOCK] = (plane * HEIGHT + block["y"]) * WIDTH + block["x"]
        if name == "diff":
            return np.bincount(cells, 2 * events["p"] - 1, 5 * HEIGHT * WIDTH)
        counts = np.bincount(cells, minlength=10 * HEIGHT * WIDTH)
        return counts > 0 if name == "binary_frame" else counts

    return build


def frames2py_peer(name, windows):
    """Its exponential surface, like ours, is kept from one window to the next."""
    import frames2py

    total_us, is_kept = windows[0][1], name == "exponential"
    if is_kept:
        windows = [(shifted(each, k * total_us), total_us) for k, (each, _) in enumerate(windows)]
    windows = as_dtype(windows, frames2py.EVENT_DTYPE)

    kernel = {
        "timesurface": "time_surface",
        "exponential": frames2py.TimestampDecay(30_000),
        "event_cube": frames2py.VoxelGrid(bins=5, bin_us=total_us // 4),
    }[name]
    accumulator = frames2py.Accumulator((WIDTH, HEIGHT), kernel)

    def build(events, _):
        if not is_kept or events is windows[0][0]:
            accumulator.reset()
        for start in range(0, len(events), PEER_BLOCK):
            accumulator.accumulate(events[start : start + PEER_BLOCK])
        return accumulator.read()

    return over(windows, build)


def tonic_peer(name):
    from tonic import functional

    size = (WIDTH, HEIGHT, 2)

    def build(events, total_us):
        if name == "event_cube":
            return functional.to_voxel_grid_numpy(events.copy(), size, 5)
        if name in ("timesurface", "exponential"):
            span_us = int(events["t"][-1] - events["t"][0])
            return functional.to_timesurface_numpy(events, size, span_us, 30_000)
        frames = functional.to_frame_numpy(events, size, n_time_bins=5)
        if name == "diff":
            return frames[:, 1] - frames[:, 0]
        return frames > 0 if name == "binary_frame" else frames

    return build


@table
def event_tensors():
    rows = []
    for label, windows in tensor_inputs().items():
        millions = sum(len(events) for events, _ in windows) / 1e6
        for_tonic = as_dtype(windows, [(name, int) for name in "xytp"])
        names = ("histo", "diff", "binary_frame", "timesurface", "exponential", "event_cube")
        cases = [(name, "float32") for name in names]
        for name, dtype in cases + [("histo", "int16")] * (len(windows) > 1):
            if name in ("histo", "diff", "binary_frame"):
                peer, theirs = "np.bincount", over(windows, numpy_peer(name))
            else:
                peer, theirs = "frames2py", frames2py_peer(name, windows)
            our_s, their_s, tonic_s = race(
                over(windows, ours(name, dtype)),
                theirs,
                over(for_tonic, tonic_peer(name)),
                rounds=2,
            )
            rows.append(
                {
                    "Tensor": name if dtype == "float32" else f"{name}, {dtype}",
                    "Events": label,
                    "Kinesight, M events/s": millions / our_s,
                    "Peer": peer,
                    "Ratio to peer": their_s / our_s,
                    "Ratio to tonic": tonic_s / our_s,
                }
            )
    return rows


@table
def event_tensor_dtypes():
    integers = {"histo": "iu", "diff": "i", "binary_frame": "iu", "timesurface": "iu"}
    dtypes = [np.dtype(name) for name in ("f4", "f8", "f2", "i4", "i2", "u2", "i1", "u1")]
    rows = []
    for label, windows in tensor_inputs().items():
        millions = sum(len(events) for events, _ in windows) / 1e6
        layouts = {
            "tonic, packed": as_dtype(windows, TONIC_DTYPE),
            "tonic, int64": as_dtype(windows, [(name, int) for name in "xytp"]),
        }
        for name in (*integers, "exponential", "event_cube"):
            calls = {
                dtype.name: over(windows, ours(name, dtype))
                for dtype in dtypes
                if dtype.kind in "f" + integers.get(name, "")
            }
            calls |= {layout: over(events, ours(name)) for layout, events in layouts.items()}
            seconds = dict(zip(calls, race(*calls.values(), rounds=2), strict=True))
            columns = (*(dtype.name for dtype in dtypes), *layouts)
            rates = {key: millions / seconds[key] if key in seconds else None for key in columns}
            rows.append({"Tensor": name, "Events": label, **rates})
    return rows
