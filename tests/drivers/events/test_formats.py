"""Real recordings, other programs' layouts, and damaged files."""

import json
import subprocess
import sys

import h5py
import hdf5plugin
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinesight.events import EventReader, make_events, read_events, read_triggers, write_events
from kinesight_drivers.events import EVENT_DTYPE, RawDecoder, join
from kinesight_drivers.events.prophesee_header import read_header
from tests.events.made import HEADERS, encode, random_events, same, write_raw

pytestmark = pytest.mark.kernels

EVENTS = random_events(300)


def figures(events):
    times = events["t"]
    return {
        "count": len(events),
        "t_first": times[0],
        "t_last": times[-1],
        "sum_x": events["x"].sum(),
        "sum_y": events["y"].sum(),
        "count_p1": events["p"].sum(),
        "sum_t_minus_first": (times - times[0]).sum(),
        "max_xy": [events["x"].max(), events["y"].max()],
    }


def test_real_recordings_read_as_other_readers_agree(data):
    for name, expected in json.loads((data / "events" / "expected.json").read_text()).items():
        path = data / "events" / name
        events, reader = read_events(path), EventReader(path)
        assert figures(events).items() <= expected.items(), name
        assert reader.stated_size == (expected["sensor_wh"] and tuple(expected["sensor_wh"]))
        assert reader.last_us == expected["t_last"]
        assert len(read_triggers(path)) == expected.get("ext_triggers_openeb", 0)
        for options in ({"n_events": 997}, {"n_events": 100_000}, {"delta_t": 3001}):
            assert same(join(list(EventReader(path, **options))), events), name
        if path.suffix == ".raw":
            payload = memoryview(path.read_bytes())[read_header(path).length :]
            decoder = RawDecoder(reader.file.format)
            parts = [decoder.decode(payload[i : i + 4099]) for i in range(0, len(payload), 4099)]
            assert same(join(parts), events), name
        if frames := expected.get("frames_aedat"):
            assert [{"t": t, "pixel_sum": a.sum()} for t, a in reader.file.frames()] == frames


def test_a_cut_aedat4_gives_its_whole_packets(data, tmp_path):
    whole = data / "events" / "davis346_aestream.aedat4"
    (tmp_path / "cut.aedat4").write_bytes(whole.read_bytes()[:400_000])
    reader = EventReader(tmp_path / "cut.aedat4")
    assert same(reader.load_n_events(10**9), read_events(whole)[:31_246])
    assert "cut short" in reader.damage


@pytest.mark.parametrize("place", [20, 45, 526, 2009, 2174])
def test_a_damaged_aedat4_header_is_an_error_and_no_crash(data, tmp_path, place):
    content = bytearray((data / "events" / "davis346_aestream.aedat4").read_bytes())
    content[place] = 0xE3
    (tmp_path / "bad.aedat4").write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        read_events(tmp_path / "bad.aedat4")


@pytest.mark.parametrize(
    ("header", "encoding", "size"),
    [
        ("% system_ID 21\n", "evt2", (640, 480)),
        ("% evt 3.0\r\n% plugin_name hal_plugin_imx636_evk4\r\n", "evt3", (1280, 720)),
        ("% evt 2.1\n% system_ID 49\n", "evt21_legacy", (1280, 720)),
        ("% evt 2.1\n% sensor_name GenX320\n", "evt21", (320, 320)),
        ("% evt 2.0\n", "evt2", None),
    ],
)
def test_older_headers(tmp_path, header, encoding, size):
    # These times make the data open with a percent sign, or with "% " and a line feed.
    events = random_events(
        50, start_us=0x25 << 12 if encoding == "evt3" else 0x0A2025 << 6, span_us=60
    )
    (tmp_path / "old.raw").write_bytes(header.encode() + encode(events, encoding))
    reader = EventReader(tmp_path / "old.raw")
    assert (reader.file.format, reader.stated_size) == (encoding, size)
    assert same(reader.load_n_events(99), events)


def write_any(path, events):
    if path.suffix == ".raw":
        return write_raw(path, events, path.stem)
    if path.suffix == ".bin":
        rows = [[x, y, p << 7 | t >> 16, t >> 8 & 255, t & 255] for x, y, p, t in events.tolist()]
        path.write_bytes(np.array(rows, np.uint8).tobytes())
    else:
        write_events(path, events, (64, 48))
    return path


NAMES = [*(f"{encoding}.raw" for encoding in HEADERS), "a.dat", "a.npy", "a.bin"]


@pytest.mark.parametrize("name", NAMES)
def test_a_cut_file_gives_every_whole_event_and_says_so(tmp_path, caplog, name):
    path = write_any(tmp_path / name, EVENTS)
    assert same(read_events(path), EVENTS)
    assert not caplog.text
    path.write_bytes(path.read_bytes()[:-1])
    assert same(read_events(path), EVENTS[:-1])
    assert f"{name} was cut short" in caplog.text


@pytest.mark.parametrize("name", [*NAMES, "a.csv"])
@given(
    edits=st.lists(st.tuples(st.integers(0, 400), st.binary(max_size=4)), max_size=6),
    length=st.integers(0, 1500),
)
def test_damage_gives_events_or_a_named_error(tmp_path, name, edits, length):
    path = write_any(tmp_path / name, EVENTS[:50])
    content = bytearray(path.read_bytes()[: 1500 - length])
    for place, replacement in edits:
        content[place : place + len(replacement)] = replacement
    path.write_bytes(content)
    try:
        with EventReader(path) as reader:
            assert reader.load_n_events(10**9).dtype == EVENT_DTYPE
            reader.seek_time(5000)
    except ValueError as error:
        assert str(error).startswith(f"{path}: ")


@pytest.mark.parametrize(
    "suffix",
    [
        ".raw",
        ".dat",
        ".npy",
        ".bin",
        ".h5",
        ".aedat4",
        ".aedat",
        ".npz",
        ".bag",
        ".db3",
        ".mcap",
        ".csv",
        ".xyz",
    ],
)
@pytest.mark.parametrize("content", [b"", np.random.default_rng(0).bytes(5000)])
def test_another_kind_of_file_is_refused(tmp_path, suffix, content):
    path = tmp_path / f"junk{suffix}"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"junk{suffix}:? "):
        read_events(path)


def test_dat_wraps_in_reading_and_seeking(tmp_path):
    steps = np.random.default_rng(0).integers(0, 50, 100_000)
    steps[[7, 40_000, 40_001, 40_002, 65_536, 99_000]] = 3_600_000_000
    events = make_events(1, 2, 0, np.cumsum(steps))
    reader = EventReader(write_any(tmp_path / "long.dat", events))
    assert same(reader.load_n_events(10**6), events)
    for index in (99_000, 6, 40_001, 65_536, 70_000, 7):
        reader.seek_time(events["t"][index])
        assert same(reader.load_n_events(10**6), events[events["t"] >= events["t"][index]])


def test_bin_overflow_records(tmp_path):
    path = write_any(tmp_path / "a.bin", make_events([1, 0, 2], [3, 240, 4], 1, [10, 0, 20]))
    assert read_events(path).tolist() == [(1, 3, 1, 10), (2, 4, 1, 8212)]


def columns(order, **replaced):
    return np.stack([replaced.get(name, EVENTS[name]) for name in order], axis=1)


@pytest.mark.parametrize(
    "array",
    [
        np.rec.fromarrays(
            [EVENTS[n] for n in "xytp"], [("x", "i2"), ("y", ">i2"), ("t", "u4"), ("p", "?")]
        ),
        np.rec.fromarrays([EVENTS[n] for n in "tyxp"], names="timestamp,Y,X,polarity"),
        columns("txyp", t=EVENTS["t"] / 1e6, p=2 * EVENTS["p"] - 1),
        np.asfortranarray(columns("xytp")),
    ],
)
def test_other_programs_npy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    assert same(read_events(tmp_path / "a.npy"), EVENTS)


@pytest.mark.parametrize(
    "array", [np.zeros((3, 4, 5)), np.array([{}]), np.zeros(3, "i4,i4"), np.int8(3)]
)
def test_other_arrays_are_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=r"not events|--columns"):
        read_events(tmp_path / "a.npy")


def test_dsec_layout(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, dtype in zip("xypt", ("u2", "u2", "u1", "u4"), strict=True):
            file.create_dataset(
                f"events/{name}", data=EVENTS[name].astype(dtype), **hdf5plugin.Blosc()
            )
        file["t_offset"] = 50_000_000_000
    expected = make_events(*(EVENTS[name] for name in "xyp"), EVENTS["t"] + 50_000_000_000)
    reader = EventReader(tmp_path / "a.h5")
    assert same(reader.load_n_events(999), expected)
    reader.seek_time(50_000_040_000)
    assert same(reader.load_n_events(999), expected[EVENTS["t"] >= 40_000])


def test_without_the_hdf5_extra_a_blosc_file_says_how_to_install_it(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("CD/events", data=EVENTS, **hdf5plugin.Blosc())
    start = "from kinesight.cli.main import main; main()"

    def info(script):
        command = [sys.executable, "-c", script, "events", "info", tmp_path / "a.h5"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    refused = info(f"import sys; sys.modules['hdf5plugin'] = None; {start}")
    assert refused.returncode == 1
    assert "a.h5" in refused.stderr
    assert "pip install '.[hdf5]'" in refused.stderr
    assert info(start).returncode == 0


def test_metavision_layout(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["CD/events"] = EVENTS
        file["EXT_TRIGGER/events"] = np.rec.fromarrays([[1, 0], [5, 10**6], [0, 3]], names="p,t,id")
        file.attrs["geometry"] = "640x480"
    assert same(read_events(tmp_path / "a.hdf5"), EVENTS)
    assert EventReader(tmp_path / "a.hdf5").get_size() == (480, 640)
    assert read_triggers(tmp_path / "a.hdf5").tolist() == [(1, 5, 0), (0, 10**6, 3)]


def test_a_newer_or_cut_hdf5_is_refused(tmp_path):
    path = write_any(tmp_path / "a.h5", EVENTS)
    with h5py.File(path, "r+") as file:
        file.attrs["kinesight_events_version"] = 2
    with pytest.raises(ValueError, match="newer Kinesight"):
        read_events(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cut short"):
        read_events(path)
