"""The field's event files beside the Python readers of each, and writing HDF5."""

import struct
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np
from rosbags import rosbag1
from rosbags.highlevel import AnyReader

from kinesight import events as ke
from kinesight.events.windows import shifted
from kinesight_drivers.events import join
from kinesight_drivers.events.prophesee_header import read_header
from tests.benchmarks.harness import side_by_side, table
from tests.events import made_files as made
from tests.events.made import same
from tests.reference import DATA

LAPS, LAP_US, CHUNK = 6, 100_000, 1 << 14
SIZE = 640, 480
TOPIC = "/davis/left/events"

race = partial(side_by_side, seconds=0, rounds=5, clock=time.process_time)


@cache
def one_lap():
    return ke.read_events(DATA / "events" / "sparklers_evt2.raw")[: 30 * CHUNK]


@cache
def recording(laps=LAPS):
    return join([shifted(one_lap(), lap * LAP_US) for lap in range(laps)])


def records(x, y, p, t):
    """One array of events, as tonic's data sets make it from a file's columns."""
    events = np.empty(len(t), [("x", "i2"), ("y", "i2"), ("p", "?"), ("t", "i8")])
    events["x"], events["y"], events["p"], events["t"] = x, y, p > 0, t
    return events


def eventcv(path):
    import eventcv

    stream = eventcv.load(str(path), sensor_size=SIZE, time_unit="microseconds")
    return lambda: records(*stream.numpy()[:, [0, 1, 3, 2]].T)


def ecf(path):
    import evlib

    def peer():
        frame = evlib.load_events(str(path), sort=False).collect()
        columns = [frame["x"], frame["y"], frame["polarity"], frame["t"].dt.total_microseconds()]
        return lambda: records(*(column.to_numpy() for column in columns))

    chunks = [made.ecf_chunk(part, "masked") for part in one_lap().reshape(-1, CHUNK)]
    moved = [
        chunk[:4] + struct.pack("<q", t_us + lap * LAP_US) + chunk[12:]
        for lap in range(LAPS)
        for chunk, t_us in zip(chunks, one_lap()["t"][::CHUNK], strict=True)
    ]
    made.write_ecf(path, moved, len(recording()), CHUNK)
    return {"evlib": peer}


def hdf5_columns(path, laps=LAPS, chunks=(40_000,), **options):
    with h5py.File(path, "w") as file:
        for name, dtype in zip("xypt", ("u2", "u2", "i1", "i8"), strict=True):
            column = recording(laps)[name].astype(dtype)
            file.create_dataset(f"prophesee/left/{name}", data=column, chunks=chunks, **options)

    def peer():
        with h5py.File(path) as file:
            return records(*(file["prophesee/left"][name][:] for name in "xypt"))

    # eventcv has no LZF.
    others = {} if options.get("compression") == "lzf" else {"eventcv": partial(eventcv, path)}
    return {"h5py": peer, **others}


def mvsec(path, laps=LAPS):
    events = recording(laps)
    with h5py.File(path, "w") as file:
        columns = [events["x"], events["y"], events["t"] / 1e6, 2 * events["p"] - 1]
        file["davis/left/events"] = np.stack(columns, 1)

    def peer():
        with h5py.File(path) as file:
            x, y, t, p = file["davis/left/events"][:].T
        return records(x, y, p, np.rint(t * 1e6))

    return {"h5py": peer}


def npz(path, save):
    save(path, **{name: recording()[name] for name in "xypt"})

    def peer():
        with np.load(path) as arrays:
            return records(*(arrays[name] for name in "xypt"))

    return {"NumPy": peer}


def aedat2(path):
    addresses = made.davis_addresses(recording(), *SIZE)
    made.write_aedat2(path, addresses, recording()["t"], "eu.seebetter.ini.chips.davis.Davis640")

    def peer():
        from tonic.io import read_davis_346

        events = read_davis_346(str(path))[2]
        # It turns the picture about a DAVIS346's corner.
        return lambda: records(events["x"] + 294, events["y"] + 220, events["p"], events["t"])

    def mirrored():
        """Unlike jAER and tonic, it leaves x as it is stored."""
        events = eventcv(path)
        return lambda: records(639 - (read := events())["x"], read["y"], read["p"], read["t"])

    return {"tonic": peer, "eventcv": mirrored}


def aedat3(path):
    packets = made.caer_words(recording()).reshape(-1, 4096, 2)
    made.write_aedat3(path, map(made.caer_packet, packets), "#Source 1: DAVIS640\r\n")

    def peer():
        from tonic import io

        version, start, _ = io.read_aedat_header_from_file(str(path))
        stored = io.get_aer_events_from_file(str(path), version, start)
        words = stored["address"]
        return records(words >> 17, words >> 2 & 0x1FFF, words >> 1 & 1, stored["timeStamp"])

    return {"tonic": peer}


def write_ros1(path, kind, bodies):
    with rosbag1.Writer(path) as writer:
        connection = writer.add_connection(TOPIC, kind, typestore=made.ros_types(is_ros1=True))
        for number, body in enumerate(bodies, 1):
            writer.write(
                connection, number, struct.pack("<6I", number, 0, 0, 0, *SIZE[::-1]) + body
            )


def ros_lists(path):
    events = recording()
    columns = [events["x"], events["y"], events["t"] // 10**6, events["t"] % 10**6 * 1000]
    stored = np.rec.fromarrays([*columns, events["p"]], "<u2,<u2,<u4,<u4,u1").reshape(-1, CHUNK)
    bodies = (struct.pack("<I", CHUNK) + part.tobytes() for part in stored)
    write_ros1(path, "dvs_msgs/msg/EventArray", bodies)
    return {"eventcv": partial(eventcv, path)}


def ros_evt3(path):
    source = DATA / "events" / "gen41_evt3.raw"
    data = source.read_bytes()[read_header(source).length :]
    parts = [data[start : start + CHUNK] for start in range(0, len(data), CHUNK)]
    bodies = (struct.pack("<QQI4s?I", 0, 0, 4, b"evt3", False, len(part)) + part for part in parts)
    write_ros1(path, "event_camera_msgs/msg/EventPacket", bodies)

    def peer():
        import evt3

        decoder = evt3.Decoder()
        with AnyReader([path]) as bag:
            messages = (bag.deserialize(data, each.msgtype) for each, _, data in bag.messages())
            batches = [decoder.feed(message.events.tobytes()) for message in messages]
        columns = [np.concatenate([getattr(each, name) for each in batches]) for name in "xypt"]
        return lambda: records(*columns)

    return {"rosbags and evt3": peer}


FORMATS = {
    "HDF5, ECF": ("a.hdf5", ecf),
    "HDF5, plain columns": ("b.h5", hdf5_columns),
    "HDF5, LZF (M3ED)": ("c.h5", partial(hdf5_columns, compression="lzf")),
    "HDF5, deflated": ("d.h5", partial(hdf5_columns, compression="gzip", shuffle=True)),
    "HDF5, table (MVSEC)": ("e.h5", mvsec),
    "NPZ": ("a.npz", partial(npz, save=np.savez)),
    "NPZ, compressed": ("b.npz", partial(npz, save=np.savez_compressed)),
    "AEDAT 2.0": ("a.aedat", aedat2),
    "AEDAT 3.1": ("b.aedat", aedat3),
    "ROS, lists of events": ("a.bag", ros_lists),
    "ROS, EVT3": ("b.bag", ros_evt3),
}


def streamed(path):
    return sum(map(len, ke.EventReader(path)))


@table
def event_files():
    """A peer returns its events, or a function that converts them for the check, untimed."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for title, (name, write) in FORMATS.items():
            peers = write(path := Path(folder, name))
            ours = ke.read_events(path)
            for peer in peers.values():
                theirs = peer()
                assert same(ours, theirs() if callable(theirs) else theirs), title
            calls = partial(ke.read_events, path), partial(streamed, path), *peers.values()
            whole_s, streamed_s, *others = race(*calls)
            peer_s, peer = min(zip(others, peers, strict=True))
            rows.append(
                {
                    "Format": title,
                    "Streamed, M events/s": len(ours) / streamed_s / 1e6,
                    "Whole, M events/s": len(ours) / whole_s / 1e6,
                    "Fastest peer": peer,
                    "Peer, M events/s": len(ours) / peer_s / 1e6,
                    "Ratio, whole": peer_s / whole_s,
                }
            )
            path.unlink()
    return rows


@table
def event_files_long():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for title, write in {
            "Plain columns": hdf5_columns,
            "Plain columns, not in chunks": partial(hdf5_columns, chunks=None),
            "Table (MVSEC)": mvsec,
        }.items():
            peer = write(path := Path(folder, "a.h5"), laps=40)["h5py"]
            assert same(ke.read_events(path), peer()), title
            ours_s, peer_s = race(partial(ke.read_events, path), peer)
            rows.append(
                {
                    "HDF5": title,
                    "Whole, M events/s": len(recording(40)) / ours_s / 1e6,
                    "h5py, M events/s": len(recording(40)) / peer_s / 1e6,
                    "Ratio": peer_s / ours_s,
                }
            )
    return rows


@table
def event_writing():
    events = recording()
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, "in.dat"), Path(folder, "out.h5")
        ke.write_events(source, events, SIZE)
        options = {"compression": "gzip", "compression_opts": 1}

        def convert_by_h5py():
            read = ke.read_events(source)
            with h5py.File(out, "w") as file:
                for name in "xypt":
                    column = read[name].astype("u1" if name == "p" else read[name].dtype)
                    file.create_dataset(
                        name, data=column, chunks=(1 << 15,), shuffle=True, **options
                    )

        def tensors_by_h5py():
            tensor = np.empty((1, 2, *SIZE[::-1]), np.float32)
            with h5py.File(out, "w") as file:
                shape = (np.ptp(events["t"]) // 10_000 + 1, *tensor.shape[1:])
                data = file.create_dataset("data", shape, "f4", chunks=tensor.shape, **options)
                for row, window in enumerate(ke.EventReader(source, delta_t=10_000)):
                    ke.histo(shifted(window, -events["t"][0] - 10_000 * row), tensor, 10_000)
                    data[row] = tensor[0]

        rows = []
        for job, ours, theirs in (
            ("`convert` to HDF5", partial(ke.convert_events, source, out), convert_by_h5py),
            ("`tensors`", partial(ke.write_tensors, source, out), tensors_by_h5py),
        ):
            ours_s, theirs_s = race(ours, theirs)
            theirs_bytes = out.stat().st_size
            ours()
            rows.append(
                {
                    "Job": job,
                    "Kinesight, M events/s": len(events) / ours_s / 1e6,
                    "h5py's filters, M events/s": len(events) / theirs_s / 1e6,
                    "Ratio": theirs_s / ours_s,
                    "Size, as a ratio": out.stat().st_size / theirs_bytes,
                }
            )
    return rows
