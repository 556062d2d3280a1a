"""`kinesight events`, and the functions behind it."""

import json

import av
import cv2
import h5py
import numba
import numpy as np
import pytest
from click.testing import CliRunner

from kinesight.cli.main import main
from kinesight.events import (
    EventReader,
    convert_events,
    histo,
    make_events,
    read_events,
    read_triggers,
    register_new_preprocessing,
    registry,
    render_events,
    viz_diff,
    write_events,
    write_tensors,
)
from tests.events.made import random_events, same, write_raw

EVENTS = random_events(3000, span_us=50_000, width=63, height=47)
HOUR_US = 3_600_000_000


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})
    return write_raw(tmp_path / "in.raw", EVENTS)


def run(line, status=0):
    result = CliRunner().invoke(main, ["events", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def stored(name="out.h5"):
    with h5py.File(name) as file:
        return file["data"][:], dict(file["data"].attrs)


def test_info_goes_on_past_a_bad_file():
    result = run("info missing.raw in.raw --json", status=1)
    assert "missing.raw: No such file" in result.stderr
    expected = {"events": 3000, "on": EVENTS["p"].sum(), "last_us": EVENTS["t"][-1], "width": 64}
    assert json.loads(result.stdout).items() >= expected.items()
    assert "64x48" in run("info in.raw").stdout


@pytest.mark.parametrize("name", ["out.dat", "out.npy", "OUT.H5", "out.csv"])
def test_convert_keeps_events_size_and_triggers(recording, name):
    with recording.open("ab") as file:
        file.write((0xA << 28 | 5 << 22 | 3 << 8 | 1).to_bytes(4, "little"))
    t_us = (int(EVENTS["t"][-1]) & ~63) + 5
    run(f"convert in.raw {name}")
    assert same(read_events(name), EVENTS)
    assert EventReader(name).stated_size == (None if name == "out.csv" else (64, 48))
    if name == "OUT.H5":
        assert read_triggers(name).tolist() == [(1, t_us, 3)]
    else:
        assert recording.with_name("out.triggers.csv").read_text() == f"p,id,t\n1,3,{t_us}\n"


def test_numpy_loads_what_we_write():
    run("convert in.raw --out out.npy")
    assert same(np.load("out.npy"), EVENTS)


@pytest.mark.parametrize("suffix", [".dat", ".npy", ".h5", ".csv"])
def test_no_events_survive_a_round_trip(suffix):
    write_events(f"none{suffix}", EVENTS[:0])
    assert len(read_events(f"none{suffix}")) == 0


@pytest.mark.parametrize(
    ("x", "times", "message"),
    [
        (16_384, [0], "coordinates above"),
        (1, [1_633_953_690_975_950], "first time"),
        (1, [-5], "first time"),
        (1, [0, 2 * HOUR_US], "gap"),
        (1, [HOUR_US, 0], "backwards"),
        (1, [2**32 - 1, 2**32, 2**32 - 1], "backwards"),
    ],
)
def test_what_dat_cannot_hold_is_refused_and_others_hold_it(tmp_path, x, times, message):
    events = make_events(x, 2, 1, times)
    write_events("odd.npy", events)
    (tmp_path / "out.dat").write_text("precious")
    assert message in run("convert odd.npy out.dat", status=1).stderr
    assert (tmp_path / "out.dat").read_text() == "precious"
    for name in ("out.csv", "out.h5"):
        convert_events("odd.npy", name)
        assert same(read_events(name), events)
    assert not list(tmp_path.glob(".partial*"))


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("convert in.raw out.raw", 1, "written to"),
        ("convert in.raw", 2, "name one file"),
        ("tensors in.raw out.h5 --tensor hist", 2, "histo, diff"),
        ("tensors in.raw out.h5 --tensor diff --tensor-dtype uint8", 1, "signed"),
        ("tensors in.raw out.h5 --normed", 2, "does not apply"),
        ("tensors in.raw out.h5 --sensor-size 32x32", 1, "outside the 32x32 sensor"),
        ("tensors in.raw out.h5 --sensor-size 4096x4096 --tensor-bins 999", 2, "limit"),
        ("tensors in.raw out.h5 --tensor x --plugins missing.py", 2, "missing.py failed"),
        ("render in.raw out.png --start 9", 1, "no events after 9 s"),
        ("render in.raw out.mp4 --start 0.02 --end 0.01", 1, "must come after"),
    ],
)
def test_refusals_leave_nothing(tmp_path, line, status, message):
    assert message in run(line, status).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.raw"]


def test_an_input_is_never_overwritten():
    run("convert in.raw a.h5")
    for command in ("convert", "tensors"):
        assert "also an input" in run(f"{command} a.h5 a.h5", status=1).stderr


def test_tensors_are_the_librarys_with_their_parameters():
    run("tensors in.raw out.h5 --tensor-bins 2 --downsampling 1 --max-incr-per-pixel 3")
    data, attributes = stored()
    expected = np.empty((10, 2, 24, 32), np.float32)
    histo(EVENTS, expected, 50_000, 1, max_incr_per_pixel=3)
    assert (data == expected).all()
    parameters = {
        "tensor": "histo",
        "delta_t": 5000,
        "downsampling_factor": 1,
        "max_incr_per_pixel": 3,
    }
    assert attributes.items() >= parameters.items()
    with h5py.File("out.h5") as file:
        assert (file["data"].chunks, file["data"].compression) == ((1, 2, 24, 32), "gzip")


def test_start_and_end_choose_the_windows():
    run("tensors in.raw out.h5 --start 0.015 --end 0.035")
    data, attributes = stored()
    assert (
        data.sum(axis=(1, 2, 3)).tolist()
        == np.histogram(EVENTS["t"], [15e3, 25e3, 35e3 - 0.5])[0].tolist()
    )
    assert attributes["start_us"] == 15_000


@pytest.mark.parametrize("tensor", ["histo", "exponential_surface"])
def test_an_hour_of_silence_costs_nothing(tmp_path, tensor):
    write_events("gap.npy", make_events(1, 2, 1, [0, HOUR_US]), (8, 8))
    assert write_tensors("gap.npy", "out.h5", tensor=tensor, tau_ms=10) == (360_001, 2, 8, 8)
    assert (tmp_path / "out.h5").stat().st_size < 100_000
    with h5py.File("out.h5") as file:
        first, second, middle, last = file["data"][[0, 1, 180_000, 360_000], 1, 2, 1]
    expected = (1, 0, 0, 1) if tensor == "histo" else (np.exp(-1), np.exp(-2), 0, np.exp(-1))
    assert (first, second, middle, last) == pytest.approx(expected)


def test_unsorted_events_are_refused_until_sorted():
    write_events("mixed.npy", EVENTS[::-1])
    assert "convert --sort" in run("tensors mixed.npy out.h5", status=1).stderr
    run("convert mixed.npy sorted.npy --sort")
    run("tensors sorted.npy out.h5")
    assert stored()[0].sum() == len(EVENTS)


def test_a_slightly_late_event_joins_the_next_window():
    write_events("late.npy", make_events(0, 0, 1, [0, 10_002, 9_998]))
    write_tensors("late.npy", "out.h5")
    assert stored()[0].sum(axis=(1, 2, 3)).tolist() == [1, 2]


def test_a_plugin_reaches_the_command_line(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from kinesight.events import register_new_preprocessing\n"
        "def length(events, out, **kwargs):\n"
        "    out[0, 2, 0, :2] = len(events), kwargs['total_tbins_delta_t']\n"
        "register_new_preprocessing('length', 3, length)\n"
    )
    run(f"tensors in.raw out.h5 --plugins {tmp_path}/mine.py --tensor length --window-ms 50")
    assert stored()[0][0, 2, 0, :3].tolist() == [3000, 50_000, 0]
    run("render in.raw out.png --tensor length")


def test_an_installed_package_registers_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "their_tensors.py").write_text(
        "from kinesight.events import histo, register_new_preprocessing\n"
        "register_new_preprocessing('theirs', 2, histo)\n"
    )
    (metadata := tmp_path / "theirs-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[kinesight.preprocessing]\na = their_tensors\n")
    monkeypatch.syspath_prepend(tmp_path)
    run("tensors in.raw out.h5 --tensor theirs")
    assert stored()[0].sum() == len(EVENTS)


def test_a_compiled_function_with_the_tutorials_signature():
    @numba.njit
    def marks(xypt, output_array, total_tbins_delta_t, downsampling_factor=0, reset=True):
        for event in xypt:
            output_array[
                0, event.p, event.y >> downsampling_factor, event.x >> downsampling_factor
            ] = 1

    register_new_preprocessing("marks", 2, marks, viz_diff)
    write_tensors("in.raw", "mine.h5", tensor="marks", downsampling=2)
    write_tensors("in.raw", "out.h5", tensor="binary_frame", downsampling=2)
    assert (stored("mine.h5")[0] == stored()[0]).all()
    with pytest.raises(ValueError, match="taken"):
        register_new_preprocessing("histo", 2, marks)


def test_render_a_picture_and_a_video():
    write_events("dot.npy", make_events([5, 9], 7, 1, [0, 25_000]), (64, 48))
    run("render dot.npy out.png --start 0.02")
    assert np.argwhere(cv2.imread("out.png").min(axis=2) > 100).tolist() == [[7, 9]]
    run("render in.raw out.mp4 --speed 0.1 --tensor event_cube")
    with av.open("out.mp4") as video:
        times_s = [frame.time for frame in video.decode(video=0)]
    assert times_s == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])


def test_a_time_far_ahead_is_named(data, caplog):
    gap = data / "cases" / "events_gap.csv"
    render_events(gap, "out.mp4", window_ms=500)
    assert "gap of 472,222 hours" in caplog.text
    assert "gap before the event at 1700000000000000 us" in run(f"tensors {gap} out.h5", 1).stderr
    assert "times are in us (the file does not say" in run(f"info {gap}").stdout
