"""The files of the field's cameras and data sets: ECF, nested HDF5, NPZ, AEDAT 2 and 3, ROS."""

import gzip
import json
import pickle
import sys
import tracemalloc

import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from kinesight import Pipeline
from kinesight.cli.main import main
from kinesight.events import EventReader, make_events, read_events, read_triggers, write_events
from kinesight_drivers.events import (
    EVENT_DTYPE,
    aedat2,
    aedat3,
    ecf,
    join,
    lzf,
    ros_bag,
    sequential,
)
from kinesight_drivers.events import table as tables
from tests.events.made import encode, random_events, same
from tests.events.made_files import (
    ECF_MODES,
    caer_packet,
    caer_words,
    davis_addresses,
    ecf_chunk,
    write_aedat2,
    write_aedat3,
    write_bag,
    write_ecf,
)

pytestmark = pytest.mark.kernels

EVENTS = random_events(600, start_us=50_000)
OTHERS = random_events(70, seed=1)
UNIX_US = 1_504_646_090_000_000


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (aedat2, aedat3):
        monkeypatch.setattr(module, "BLOCK_EVENTS", 37)
    monkeypatch.setattr(tables.TableFile, "block_events", 37)
    monkeypatch.setattr(ros_bag, "_BLOCK_BYTES", 300)
    monkeypatch.setattr(sequential, "_BLOCKS_PER_BOOKMARK", 2)


def later(events, by_us):
    return make_events(*(events[name] for name in "xyp"), events["t"] + by_us)


def check(path, expected, size=None, **options):
    """Reading whole, by windows, and after seeks in both directions."""
    with EventReader(path, **options) as reader:
        assert reader.stated_size == size
        assert same(reader.load_n_events(10**9), expected)
        assert (reader.last_us, reader.damage) == (expected["t"][-1], None)
        for part in (0.9, 0.3, 0.6, 0):
            t_us = expected["t"][int(part * len(expected))]
            reader.seek_time(t_us)
            assert same(reader.load_n_events(10**9), expected[expected["t"] >= t_us])
    assert same(join(list(EventReader(path, n_events=101, **options))), expected)


def info(*words):
    result = CliRunner().invoke(main, ["events", "info", *map(str, words)], catch_exceptions=False)
    return result.output


def test_the_samples_equal_their_source(data):
    """Prophesee's own codec wrote the ECF file, and ROS's own decoder gave the bag's figures."""
    folder, source = data / "events" / "more", read_events(data / "events" / "sparklers_evt2.raw")
    assert same(read_events(folder / "ecf.hdf5"), source[:50_000])
    for name in ("m3ed_layout.h5", "columns.npz", "mvsec_layout.hdf5"):
        events = read_events(folder / name)
        assert same(later(events, source["t"][0] - events["t"][0]), source[:20_000])
    events = read_events(folder / "ros1_evt3.bag")
    assert np.bincount(events["p"]).tolist() == [218_291, 125_183]
    triggers = read_triggers(folder / "ros1_evt3.bag")
    assert events["t"].sum() + triggers["t"].sum() == 2_885_601_049_874
    assert np.count_nonzero(triggers["p"] == 0) == 2078


def runny_events():
    """Long and short runs of each field, and steps in time of every size."""
    rng = np.random.default_rng(0)
    y, p, steps = (
        rng.choice(values, 3000).repeat(rng.choice([1, 1, 2, 14, 15, 31, 127, 300], 3000))[:3000]
        for values in (2048, 2, [0, 0, 0, 1, 14, 15, 16, 5000, 2**33])
    )
    return make_events(np.cumsum(rng.integers(0, 8, 3000)) % 2048, y, p, 10**6 + np.cumsum(steps))


@pytest.mark.parametrize("mode", ECF_MODES)
def test_ecf(tmp_path, mode):
    events = runny_events()
    chunks = [ecf_chunk(events[i : i + 701], mode) for i in range(0, len(events), 701)]
    path = write_ecf(tmp_path / "a.hdf5", chunks, len(events), 701)
    check(path, events, (1280, 720))
    check(path, events, (1280, 720), time_unit="us")


@pytest.mark.parametrize("mode", ECF_MODES)
def test_a_damaged_ecf_chunk_gives_events_or_an_error(mode):
    rng, whole = np.random.default_rng(0), ecf_chunk(runny_events()[:400], mode)
    for length in range(len(whole)):
        with pytest.raises(ValueError, match="damaged"):
            ecf.decode_chunk(whole[:length])
    refused = 0
    for _ in range(3000):
        chunk = np.frombuffer(whole, np.uint8).copy()
        chunk[rng.integers(0, len(chunk), 3)] = rng.choice([0, 15, 31, 127, 240, 255, 77], 3)
        try:
            assert len(ecf.decode_chunk(chunk.tobytes())) == chunk[:4].view("<u4")[0] >> 2
        except ValueError:
            refused += 1
    assert 0 < refused < 3000


def write_m3ed(path, **options):
    with h5py.File(path, "w") as file:
        for side, events in (("left", EVENTS), ("right", OTHERS)):
            group = file.create_group(f"prophesee/{side}")
            for name, dtype in zip("xypt", ("u2", "u2", "i1", "i8"), strict=True):
                group.create_dataset(name, data=events[name].astype(dtype), **options)
            group["calib/resolution"], group["ms_map_idx"] = [1280, 720], np.arange(9)
        file["ovc/imu/omega"] = np.zeros((9, 4))
    return path


@pytest.mark.parametrize("compression", [None, "lzf", "gzip"])
def test_m3ed_gives_the_left_camera_unless_told(tmp_path, small_blocks, compression):
    path = write_m3ed(tmp_path / "a.h5", compression=compression)
    check(path, EVENTS, (1280, 720))
    check(path, OTHERS, (1280, 720), stream="right")
    assert "prophesee/left (of prophesee/left, prophesee/right" in info(path)
    assert json.loads(info(path, "--event-stream", "/prophesee/right", "--json"))["events"] == 70
    with pytest.raises(ValueError, match="prophesee/left, prophesee/right: name one"):
        read_events(path, stream="prophesee")


@pytest.mark.parametrize("options", [{"shuffle": True}, {}, {"fletcher32": True}])
@pytest.mark.parametrize("compression", ["gzip", "lzf"])
def test_compressed_columns_equal_what_h5py_reads(tmp_path, compression, options):
    events = random_events(30_000, width=4000)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, dtype in zip("xypt", ("u2", "f4", "i1", "i8"), strict=True):
            column = file.create_dataset(
                name, (30_000,), dtype, chunks=(7000,), compression=compression, **options
            )
            column[:] = events[name]
        del file["p"]  # and leave some of its chunks unwritten
        column = file.create_dataset("p", (30_000,), "u1", chunks=(7000,), compression=compression)
        column[:9000], events["p"][9000:] = events["p"][:9000], 0
    check(tmp_path / "a.h5", events)


def test_lzf_equals_h5py_and_survives_damage(tmp_path):
    rng = np.random.default_rng(0)
    periodic = [np.resize(rng.integers(0, 256, period), 300) for period in range(1, 20)]
    content = np.concatenate([*periodic, rng.integers(0, 256, 99)] * 2).astype(np.uint8)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset("a", data=content, chunks=content.shape, compression="lzf")
        _, whole = stored.id.read_direct_chunk((0,))
    assert np.array_equal(lzf.decompress(whole, len(content)), content)
    assert all(lzf.decompress(whole[:n], len(content)) is None for n in range(len(whole)))
    for _ in range(3000):
        chunk = np.frombuffer(whole, np.uint8).copy()
        chunk[rng.integers(0, len(chunk), 2)] = rng.integers(0, 256, 2)
        expanded = lzf.decompress(chunk.tobytes(), len(content))
        assert expanded is None or len(expanded) == len(content)


def test_mvsec_has_seconds_signs_and_frames(tmp_path):
    events = later(EVENTS, UNIX_US)
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        columns = [events["x"], events["y"], events["t"] / 1e6, 2 * events["p"] - 1]
        file["davis/left/events"] = file["davis/right/events"] = np.stack(columns, 1)
        file["davis/left/image_raw"] = np.full((2, 48, 64), 7, np.uint8)
        file["davis/left/image_raw_ts"] = UNIX_US / 1e6 + np.array([0.07, 0.2])
        file["davis/left/imu"] = np.zeros((5, 6))
    check(tmp_path / "a.hdf5", events, (64, 48))
    packets = list(Pipeline(tmp_path / "a.hdf5", poses=False))
    assert [(each.t_us - UNIX_US, each.frame.rgb.max()) for each in packets] == [
        (70_000, 7),
        (200_000, 7),
    ]
    assert same(join([each.events for each in packets]), events)


TABLE = np.stack([EVENTS[name] for name in "xytp"], 1)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "arrays",
    [
        {name: EVENTS[name] for name in "txyp"},
        {"xs": EVENTS["x"], "ys": EVENTS["y"], "ts": EVENTS["t"] / 1e6, "ps": EVENTS["p"] > 0},
        {"event_data": EVENTS, "label": np.array({}), "picture": np.zeros((9, 4))},
        {"arr_0": TABLE},
        {"events": np.asfortranarray(TABLE.astype(">f8"))},
    ],
)
def test_npz(tmp_path, small_blocks, save, arrays):
    save(tmp_path / "a.npz", **arrays)
    check(tmp_path / "a.npz", EVENTS)
    assert same(join([each.events for each in Pipeline(tmp_path / "a.npz")]), EVENTS)


def test_a_changed_npz_fails_its_checksum(tmp_path):
    np.savez(tmp_path / "a.npz", events=EVENTS, width=64, height=48)
    check(tmp_path / "a.npz", EVENTS, (64, 48))
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[5000] ^= 1
    (tmp_path / "a.npz").write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        read_events(tmp_path / "a.npz")


@pytest.mark.parametrize("bits", [31, 32])
@pytest.mark.parametrize("camera", ["eu.seebetter.ini.chips.davis.Davis346red", None])
def test_aedat2_of_a_davis(tmp_path, small_blocks, camera, bits):
    events = random_events(600, width=346, height=260, start_us=2**bits - 50_000)
    events["y"][0] = 259 - 140  # so that the data opens with the byte of "#"
    addresses = davis_addresses(events, 346, 260)
    others = {1 << 31 | 5 << 12: 100, 1 << 31 | 3 << 10: 101, 1 << 10 | 3: 200, 1 << 10 | 2: 500}
    places = list(others.values())
    times = np.insert(events["t"], places, events["t"][places]) % 2**bits
    path = write_aedat2(
        tmp_path / "a.aedat", np.insert(addresses, places, list(others)), times, camera
    )
    check(path, events, (346, 260))
    assert read_triggers(path).tolist() == [(1, events["t"][200], 0), (0, events["t"][500], 0)]
    assert ("the camera is a DAVIS" in info(path)) == (camera is None)


@pytest.mark.parametrize("camera", ["ch.unizh.ini.jaer.chip.retina.DVS128", None])
def test_aedat2_of_a_dvs128_is_turned_and_its_polarity_inverted(tmp_path, camera):
    path = write_aedat2(tmp_path / "old.dat", [5 << 8 | 9 << 1, 0x8000, 1], [7, 8, 9], camera)
    assert read_events(path).tolist() == [(118, 122, 1, 7), (127, 127, 0, 9)]
    assert read_triggers(path).tolist() == [(1, 8, 0)]


def aedat3_packets(events):
    for number, part in enumerate(np.split(events, [1, 1, 90, 300])):
        words = np.insert(caer_words(part), len(part) // 2, [0xFFFE, 5], axis=0)  # an invalid one
        yield caer_packet(words, overflows=3, spare=number % 2)
        yield caer_packet(np.ones((2, 100), "<u4"), kind=2)
        yield caer_packet(caer_words(OTHERS[number::5][:2]), source=2)
    yield caer_packet(np.array([[2 << 1 | 1, 9], [14 << 1 | 1, 9]], "<u4"), kind=0, overflows=3)


def test_aedat3(tmp_path, small_blocks):
    events, sources = later(EVENTS, 3 << 31), "#Source 1: DAVIS240C\r\n#Source 2: DVS128\r\n"
    path = write_aedat3(tmp_path / "a.aedat", aedat3_packets(events), sources)
    check(path, events, (240, 180), stream="1")
    assert read_triggers(path, stream="1").tolist() == [(1, (3 << 31) + 9, 0)]
    assert len(read_events(path, stream="2")) == 10
    with pytest.raises(ValueError, match="--event-stream"):
        read_events(path)


def test_a_cut_aedat3_gives_every_whole_event(tmp_path):
    packets = [caer_packet(caer_words(part)) for part in np.split(EVENTS[:6], 2)]
    whole = write_aedat3(tmp_path / "a.aedat", packets).read_bytes()
    for missing in range(1, 52):
        (tmp_path / "a.aedat").write_bytes(whole[:-missing])
        reader = EventReader(tmp_path / "a.aedat")
        assert same(reader.load_n_events(9), EVENTS[: max(6 - -(-missing // 8), 3)])
        assert reader.damage


def ros_messages(encoding):
    parts = np.split(EVENTS, [0, 1, 3, *range(20, 600, 20)])
    if encoding == "list":
        return parts
    if encoding == "evt3":
        data = encode(EVENTS, "evt3")
        return [("evt3", 0, data[i : i + 100]) for i in range(0, len(data), 100)]
    messages = []
    for part in filter(len, parts):
        x, y, p, t = (part[name].astype(np.uint64) for name in "xypt")
        t = t - (base_us := t[0] - np.uint64(5000))
        if encoding == "mono":
            words = (
                p << np.uint64(63) | y << np.uint64(48) | x << np.uint64(32) | t * np.uint64(1000)
            )
        elif encoding == "libcaer":
            words = caer_words(later(part, -int(base_us)))
        else:
            words = []
            for x, y, p, t in later(part, -int(base_us)).tolist():
                row = (
                    [0x3000 | p << 11 | y]
                    if y % 2
                    else [0x4000 | p << 11 | y & ~7, 0x5000 | 1 << y % 8]
                )
                words += [t >> 12, 0x1000 | t & 0xFFF, 0x2000 | x, *row]
            words = np.array(words, "<u2")
        messages.append((encoding, 1000 * int(base_us), words.tobytes()))
    return messages


@pytest.mark.parametrize("name", ["a.bag", "SQLITE3", "MCAP"])
def test_ros_bags(tmp_path, small_blocks, name):
    encodings = ("list", "evt3", "mono", "libcaer", "libcaer_cmp")
    topics = {f"/{encoding}": ros_messages(encoding) for encoding in encodings}
    topics["/sync"] = [("trigger", 0, bytes(8))]
    path = write_bag(tmp_path / name, topics, "MCAP" if name == "MCAP" else "SQLITE3")
    for encoding in encodings:
        check(path, EVENTS, (64, 48), stream=encoding)
    for source in (path, *path.glob("*.[dm]*")):
        assert same(join([each.events for each in Pipeline(source, event_stream="list")]), EVENTS)
    with pytest.raises(ValueError, match=r"/list, /mono: name one with --event-stream"):
        read_events(path)


def test_a_ros2_bag_that_does_not_name_its_storage(tmp_path):
    path = write_bag(tmp_path / "bag", {"/events": ros_messages("list")})
    text = (path / "metadata.yaml").read_text()
    (path / "metadata.yaml").write_text(text.replace("identifier: sqlite3", 'identifier: ""'))
    check(path, EVENTS, (64, 48))


def test_a_bag_names_what_it_lacks(tmp_path, monkeypatch):
    path = write_bag(tmp_path / "a.bag", {"/events": [("evt9", 0, b"")]})
    assert "encoding evt9" in info(path)
    assert "no events" in info(write_bag(tmp_path / "b.bag", {}))
    monkeypatch.setitem(sys.modules, "rosbags", None)
    assert "pip install '.[ros]'" in info(path)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"#!AER-DAT1.0\r\n\0\0", "AEDAT 1.0"),
        (b"#!AER-DAT3.0\r\n\0\0", "AEDAT 3.0"),
        (b"#!AER-DAT2.0\r\n# AEChip: a.CochleaAMS1c\r\n", "CochleaAMS1c"),
        (b"#!AER-DAT3.1\r\n#Format: SerializedTS\r\n#!END-HEADER\r\n", "compressed times"),
        (b"Event Stream\2\0\0\1", "Event Stream"),
        (b"MATLAB 5.0 MAT-file", "MATLAB"),
        (gzip.compress(b"events", mtime=0), "gzip"),
        (pickle.dumps({"x": 1}), "pickle"),
        (b"version https://git-lfs", "git lfs pull"),
        (b"<!DOCTYPE html>", "web page"),
    ],
)
@pytest.mark.parametrize("suffix", [".aedat", ".h5", ".raw", ".xyz"])
def test_what_cannot_be_read_is_refused_by_its_true_name(tmp_path, content, kind, suffix):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(ValueError, match=kind):
        read_events(tmp_path / f"a{suffix}")


def write_sample(path, events):
    if path.suffix == ".npz":
        save = np.savez_compressed if path.stem == "deflated" else np.savez
        save(path, **{name: events[name] for name in "xypt"})
    elif path.name == "2.aedat":
        write_aedat2(path, davis_addresses(events, 346, 260), events["t"])
    elif path.name == "3.aedat":
        write_aedat3(path, [caer_packet(caer_words(part)) for part in np.array_split(events, 3)])
    elif path.suffix == ".h5":
        write_events(path, events)
    else:
        write_bag(path, {"/events": ros_messages(path.stem)[:5]})
    return path


FILES = ["a.npz", "deflated.npz", "2.aedat", "3.aedat"]


@pytest.mark.parametrize("name", [*FILES, "list.bag", "mono.bag", "libcaer_cmp.bag"])
def test_damage_gives_events_or_a_named_error(tmp_path, name):
    path, rng = tmp_path / name, np.random.default_rng(0)
    whole, refused = np.fromfile(write_sample(path, EVENTS[::40]), np.uint8), 0
    start = 4000 if name.endswith(".bag") else 0  # a bag's header is mostly padding
    for attempt in range(250):
        content = whole[: None if attempt % 5 else rng.integers(len(whole))].copy()
        places = rng.integers(start, len(whole), 2)
        content[places[places < len(content)]] = rng.choice([0, 1, 127, 128, 255])
        content.tofile(path)
        try:
            with EventReader(path) as reader:
                assert reader.load_n_events(10**9).dtype == EVENT_DTYPE
                reader.seek_time(90_000)
        except ValueError as error:
            assert str(error).startswith(f"{path}: ")
            refused += 1
    assert 0 < refused < 250


@pytest.mark.parametrize("name", [*FILES, "a.h5"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    events = random_events(700_000, span_us=10**7)
    path = write_sample(tmp_path / name, events)
    assert same(read_events(path), events)
    tracemalloc.start()
    try:
        assert sum(map(len, EventReader(path))) == len(events)
        assert tracemalloc.get_traced_memory()[1] < events.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["f8", "f4", "i8"])
@pytest.mark.parametrize(
    ("column", "value"),
    [("x", -1), ("y", 65_536), ("p", 2), ("p", -2), ("t", 2**60), ("x", 0.5), ("t", np.nan)],
)
def test_long_tables_are_checked_like_short_ones(tmp_path, kind, column, value):
    events = random_events(9000, span_us=10**7)
    rows = np.stack([2 * events["p"] - 1, events["t"], events["x"], events["y"]], 1).astype(kind)
    np.save(tmp_path / "a.npy", rows)
    assert same(read_events(tmp_path / "a.npy", columns="ptxy"), events)
    if kind == "f8":
        np.save(tmp_path / "a.npy", rows * [1, 1e-6, 1, 1] + [0, UNIX_US / 1e6, 0, 0])
        assert same(read_events(tmp_path / "a.npy", columns="ptxy"), later(events, UNIX_US))
    if kind != "i8" or isinstance(value, int):
        rows[8000, "ptxy".index(column)] = value
        np.save(tmp_path / "a.npy", rows)
        with pytest.raises(ValueError, match=f"event 8000 has {column} = "):
            read_events(tmp_path / "a.npy", columns="ptxy")
