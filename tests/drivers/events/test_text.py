"""Text files as people save them."""

import numpy as np
import pytest

from kinesight.events import EventReader, make_events, read_events, write_events
from kinesight_drivers.events import text
from tests.events.made import random_events, same

EVENTS = random_events(40, start_us=1_500_000)


def written(tmp_path, row, header="", end="\n", encoding="utf-8", events=EVENTS):
    lines = [
        row.format(x=x, y=y, p=p, t=t, s=t / 1e6, ms=t / 1e3, sign=2 * p - 1, on=bool(p), i=i)
        .replace("!True", "ON")
        .replace("!False", "OFF")
        for i, (x, y, p, t) in enumerate(events.tolist())
    ]
    text = header + "\n".join(lines) + "\n"
    if ";" in row:
        text = text.replace(".", ",")
    path = tmp_path / "events.csv"
    path.write_bytes(text.replace("\n", end).encode(encoding))
    return path


@pytest.mark.parametrize(
    ("row", "header"),
    [
        ("{x},{y},{p},{t}", ""),
        ("{x},{y},{t},{sign}", ""),
        ("{s:.9f} {x} {y} {p}", ""),
        ("{s}\t{x}\t{y}\t{sign}", ""),
        ("  {t}   {x} {y}  {sign:+d} ", "# made by hand\n\n"),
        ("{s:.6f};{x};{y};{p}", "Time;X;Y;Polarity\n"),
        ("{t}, {x}, {y}, {p},,\n,,,,,", "Run 7, left camera,,,\n,,,\nt, x, y, p,,\n"),
        ('"{y}","{x}","{p}","{t}"', '"Y","X","P","TS"\n'),
        ("{i},{x},{y},{t},{on}", ",x,y,t,p\n"),
        ("{ms},{x},{y},{p},some note", "timestamp (ms),x,y,pol,note\n"),
        ("{t}000 {x} {y} {p}", "# t [ns] x y p\n"),
        ("{t};{x};{y};{p}", "sep=;\nt (µs);x;y;p\n"),
        ("{x:.18e} {y:.18e} {p:.18e} {t:.18e}", ""),
        ("{x:f} {y:f} {p:f} {t:f}", ""),
        ("{x},{y},{p},{t}\n  # a comment", ""),
        ("{ms:.4f},{x},{y},{p}", "t,x,y,p\nms,px,px,-\n"),
        ("{x} {y} {p} {ms:.6f}", "# Timestamps are in milliseconds\n"),
        ("{t}000 {x} {y} {p}", "# exposure time: 5 ms\n# time_unit = ns\n"),
        ("{t},{x},{y},!{on}", "t,x,y,on\n"),
        ('"{t}", "{x}", "{y}", "{p}"', '"t", "x", "y", "p"\n'),
    ],
)
@pytest.mark.parametrize(
    ("end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "cp1252")]
)
def test_forms(tmp_path, row, header, end, encoding):
    assert same(read_events(written(tmp_path, row, header, end, encoding)), EVENTS)


def test_quoted_decimal_commas_between_commas(tmp_path):
    path = written(tmp_path, '"{s:.6f}",{x},{y},{p}', "t,x,y,p\n")
    path.write_text(path.read_text().replace(".", ","))
    assert same(read_events(path), EVENTS)


def test_unix_seconds_keep_every_microsecond(tmp_path):
    events = random_events(500, start_us=1_633_953_690_975_950)
    assert same(read_events(written(tmp_path, "{s:.6f} {x} {y} {p}", events=events)), events)


@pytest.mark.parametrize("header", ["%geometry:64,48\n", "64 48\n", "# width: 64\n# height: 48\n"])
def test_a_stated_size(tmp_path, header):
    assert EventReader(written(tmp_path, "{t} {x} {y} {p}", header)).stated_size == (64, 48)


def test_blocks_end_anywhere(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 101)
    path = written(tmp_path, "{x},{y},{p},{t}", "x,y,p,t\n")
    assert same(read_events(path), EVENTS)
    path.write_text(path.read_text() + "\n1,2,7,1600000\n")
    with pytest.raises(ValueError, match="line 43 has p = 7"):
        read_events(path)


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("1.5 10 20 1\n2.25 9 20 0\n", "--time-unit", {"time_unit": "ms"}, (10, 20, 1, 1500)),
        ("1.000000 9 20 1\n2.000000 8 2 0\n", "--time-unit", {"time_unit": "s"}, (9, 20, 1, 10**6)),
        ("5 10 20 1\n", "t,x,y,p or x,y,t,p.*--columns", {"columns": "txyp"}, (10, 20, 1, 5)),
        ("Zeit;y;x;an\n5;10;20;1\n", "--columns", {"columns": "t,y,x,p"}, (20, 10, 1, 5)),
        ("0,5,10,20,1\n", "5 columns.*--columns", {"columns": "_,t,y,x,p"}, (20, 10, 1, 5)),
    ],
)
def test_an_ambiguity_names_its_option(tmp_path, content, message, options, expected):
    path = tmp_path / "events.txt"
    path.write_text(content)
    with pytest.raises(ValueError, match=message):
        read_events(path)
    assert read_events(path, **options)[0].tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y,p,t\n1,2,1,5\n1,2,,6\n1,2,1,7\n", "line 3 is not a whole event"),
        ("x,y,p,t\n1,2,,4\n1,2,1,5\n", "line 2 is not a whole event"),
        ("x,y,p,t\n1,2,1,5\n1,2,1,6,7\n", "line 3 is not a whole event"),
        ("x,y,p,t\n#N/A,2,1,4\n1,2,1,5\n", "line 2 is not a whole event"),
        ("x,y,p,t\n1,2,1,4\n#VALUE!,2,1,5\n", "line 3 is not a whole event"),
        ("x,y,p,t\n1,2,1,0,5\n", "names 4 columns"),
        ("x,y,p,t\n1,2,1,5\n\n70000,2,1,6\n", "line 4 has x = 70000"),
        ("x,y,p,t\n1,2,1,5\n-1,2,1,6\n", "line 3 has x = -1"),
        ("x,y,p,t\n1,2,1,5\n1.5,2,1,6\n", "line 3 has x = 1.5"),
        ("x,y,p,t\n1,2,1,5\n1,2,1,nan\n", "line 3 has t = nan"),
        ("x,y,p,t\n1,2,1,1.63395E+15\n3,2,1,1.63395E+15\n", "lost their last digits"),
        ('x,y,p,t_us\n1,2,1,999\n1,2,1,"1,234"\n', "line 3 is not a whole event"),
        ("Dear diary\n", "no row of four plain numbers.*Dear diary"),
        ("x\0,\0y\0", "UTF-8"),
    ],
)
def test_a_fault_names_its_line(tmp_path, content, message):
    path = tmp_path / "events.csv"
    path.write_text(content)
    with pytest.raises(ValueError, match=f"events.csv: .*{message}"):
        read_events(path)


@pytest.mark.parametrize("row", ["{x},{y},{p},{t}", "{s:.6f} {x} {y} {sign}"])
def test_a_cut_at_any_character_of_the_last_line(tmp_path, row):
    path = written(tmp_path, row)
    content = path.read_text().rstrip()
    for length in range(content.rindex("\n") + 2, len(content) + 1):
        path.write_text(content[:length])
        reader, is_whole = EventReader(path), length == len(content)
        assert same(reader.load_n_events(99), EVENTS if is_whole else EVENTS[:-1])
        assert (reader.damage is None) == is_whole


def test_a_header_alone_holds_no_events(tmp_path):
    assert np.size(read_events(written(tmp_path, "", "x,y,p,t\n"))) == 0


@pytest.mark.parametrize(
    ("row", "unit", "doubt"),
    [
        ("{t}", "ms", "would span only 0.585 ms"),
        ("1700000000{t:03}", "ms", "looks like Unix milliseconds"),
        ("{t}123000", "ns", "all end in 000"),
    ],
)
def test_times_that_speak_against_microseconds(tmp_path, monkeypatch, row, unit, doubt):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", 101)
    events = make_events(EVENTS["x"], EVENTS["y"], EVENTS["p"], 15 * np.arange(40))
    path = written(tmp_path, row + ",{x},{y},{p}", "t,x,y,p\n", events=events)
    np.save(tmp_path / "a.npy", np.loadtxt(path, np.int64, delimiter=",", skiprows=1))
    for each in (path, tmp_path / "a.npy"):
        with pytest.raises(ValueError, match=f"{doubt}.*--time-unit"):
            read_events(each)
        assert np.ptp(read_events(each, time_unit=unit)["t"]) == 585_000


def test_an_assumed_unit_is_reported(tmp_path):
    for header, assumed in (("t,x,y,p\n", {"time_unit": "us"}), ("t_us,x,y,p\n", {})):
        assert EventReader(written(tmp_path, "{t},{x},{y},{p}", header)).file.assumed == assumed


@pytest.mark.parametrize(
    "times", [[1, 2, 3], [0, 20_000, 40_000], [2 * 10**12, 2 * 10**12 + 10**5]]
)
def test_our_own_csv_names_its_unit_where_it_would_be_doubted(tmp_path, times):
    write_events(tmp_path / "a.csv", make_events(1, 2, 1, times))
    assert read_events(tmp_path / "a.csv")["t"].tolist() == times
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]
