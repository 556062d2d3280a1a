"""Event files whose writer is killed, or runs out of disk."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest

from kinesight import Packet
from kinesight.events import read_events
from kinesight.outputs import events as events_output
from kinesight_drivers.events import hdf5_growing, hdf5_writer
from kinesight_drivers.events.writers import open_writer
from tests.drivers.events import killed_writers
from tests.events.made import random_events, same, write_raw
from tests.media import KINESIGHT, room_for, wait_until

EVENTS = random_events(70_000)


def by_the_library(path):
    """The events as any program finds them."""
    with h5py.File(path) as file:
        return np.rec.fromarrays([file["events"][name][:] for name in "xypt"], names="x,y,p,t")


@pytest.mark.parametrize("name", ["a.dat", "a.npy", "a.h5", "a.csv"])
def test_a_flushed_file_is_whole_without_being_closed(tmp_path, name):
    def so_far():
        (copy := tmp_path / f"copy-{name}").write_bytes((tmp_path / name).read_bytes())
        return read_events(copy, time_unit="us")

    with closing(open_writer(tmp_path / name, (64, 48))) as writer:
        assert not len(so_far())
        for start, stop in ((0, 5), (5, 40_000), (40_000, 70_000)):
            writer.write(EVENTS[start:stop])
            writer.flush()
            wait_until(lambda stop=stop: same(so_far(), EVENTS[:stop]))


def test_a_run_flushes_its_last_events_while_only_frames_go_on(tmp_path, monkeypatch):
    with closing(events_output.EventOutput(path := tmp_path / "a.dat")) as output:
        output.write(Packet("camera", 0, 0, 64, 48, events=EVENTS[:5]))
        monkeypatch.setattr(events_output, "_FLUSH_S", 0)
        output.write(Packet("camera", 1, 1, 64, 48))
        wait_until(lambda: same(read_events(path), EVENTS[:5]))


def test_hdf5_is_whole_after_every_page_that_is_written(tmp_path, monkeypatch):
    """A kill stops a process between two writes, or between two pages of one."""
    monkeypatch.setattr(hdf5_writer, "_CHUNK_EVENTS", 16)
    path, copy, write, counts = tmp_path / "a.h5", tmp_path / "copy.h5", os.pwrite, []
    one_at_a_time = threading.Lock()

    def write_a_page(descriptor, data, address):
        with one_at_a_time:
            written = write(descriptor, data[: 4096 - address % 4096], address)
            copy.write_bytes(path.read_bytes())
            events = by_the_library(copy)
            assert same(events, EVENTS[: len(events)])
            counts.append(len(events))
        return written

    stops = [3, 16, 17, 17, 1020, 1024, 1030, 1100]  # 1024 events fill the index's first node
    with closing(open_writer(path, (64, 48))) as writer:
        monkeypatch.setattr(os, "pwrite", write_a_page)
        for start, stop in zip([0, *stops], stops, strict=False):
            writer.write(EVENTS[start:stop])
            writer.flush()
            wait_until(lambda stop=stop: counts and counts[-1] == stop)
    assert counts == sorted(counts) and len(counts) > 300


def test_hdf5_writers_that_are_killed_keep_all_but_their_last_flush(tmp_path):
    command = [sys.executable, "-m", killed_writers.__name__, tmp_path, "40"]
    counts = subprocess.check_output(command, cwd=Path(__file__).parents[3]).split()
    assert len(counts) == 40
    for number, count in enumerate(map(int, counts)):
        events = by_the_library(tmp_path / f"{number}.h5")
        assert len(events) >= count > 0 and same(events, killed_writers.EVENTS[: len(events)])


@pytest.mark.parametrize("chunks", [64**2 - 1, 64**2, 64**2 + 65])
def test_hdf5_with_an_index_of_three_levels_can_be_read_and_extended(tmp_path, monkeypatch, chunks):
    monkeypatch.setattr(hdf5_writer, "_CHUNK_EVENTS", 2)
    events = EVENTS[: 2 * chunks + chunks % 2]
    with closing(open_writer(tmp_path / "a.h5", None)) as writer:
        writer.write(events)
    assert same(by_the_library(tmp_path / "a.h5"), events)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["events/t"].resize((9000,))
        file["events/t"][len(events) :] = EVENTS["t"][len(events) : 9000]
    with h5py.File(tmp_path / "a.h5") as file:
        assert np.array_equal(file["events/t"][:], EVENTS["t"][:9000])


def test_hdf5_does_not_grow_by_being_flushed(tmp_path, monkeypatch):
    monkeypatch.setattr(hdf5_growing.os, "fsync", lambda _: None)
    for name, parts in (("once.h5", 1), ("often.h5", 300)):
        with closing(open_writer(tmp_path / name, None)) as writer:
            for part in np.array_split(EVENTS, parts):
                writer.write(part)
                writer.flush()
    assert same(read_events(tmp_path / "often.h5"), EVENTS)
    assert (tmp_path / "often.h5").stat().st_size < (tmp_path / "once.h5").stat().st_size + 1.5e6


def test_hdf5_stays_whole_on_a_full_disk_and_goes_on_afterwards(tmp_path):
    path, copy = tmp_path / "a.h5", tmp_path / "copy.h5"
    with closing(open_writer(path, None)) as writer:
        writer.write(EVENTS[:100])
        writer.flush()
        with room_for(path.stat().st_size + 50_000):
            with pytest.raises(OSError, match=r"a\.h5"):
                writer.write(EVENTS[100:32_768])
            with pytest.raises(OSError, match=r"a\.h5"):
                writer.flush()
        copy.write_bytes(path.read_bytes())
        assert same(by_the_library(copy), EVENTS[:100])
        writer.write(EVENTS[32_768:])
    assert same(read_events(path), EVENTS)


@pytest.mark.parametrize("name", ["a.dat", "a.npy", "a.csv"])
def test_rows_after_a_full_disk_are_read_rightly(tmp_path, name):
    with closing(open_writer(tmp_path / name, (64, 48))) as writer:
        writer.write(EVENTS[:100])
        with room_for(20_001), pytest.raises(OSError, match=name):
            writer.write(EVENTS[100:30_000])
        writer.write(EVENTS[30_000:])
    assert same(read_events(tmp_path / name), np.delete(EVENTS, slice(100, 30_000)))


def test_a_killed_run_leaves_its_events_in_hdf5(tmp_path):
    """A stopped process leaves what a killed one would, so one run stands for many kills."""
    events = random_events(20_000, span_us=60_000_000)
    path, copy = tmp_path / "a.h5", tmp_path / "copy.h5"
    command = [KINESIGHT, "run", write_raw(tmp_path / "a.raw", events), "--realtime", "--out", path]

    def stop_and_count():
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        copy.write_bytes(path.read_bytes())
        process.send_signal(signal.SIGCONT)
        time.sleep(0.01)
        return len(by_the_library(copy))

    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: path.exists() and path.stat().st_size > 8192, 200)
            wait_until(lambda: stop_and_count() > 500, 100)
        finally:
            process.kill()
    kept = by_the_library(path)
    assert same(read_events(path), kept) and len(kept) > 500
    assert set(kept.tolist()) <= set(events.tolist())
