import numpy as np
import pytest

from kinesight.events import write_events
from kinesight.sparse.training import read_dataset
from kinesight.sparse.training.label_files import read_label_files
from kinesight_drivers.events.layout import join
from tests.sparse import scenes

SAVED = {
    "plain": "start,end,label\n1.5,4,left wave\n75,80.25,café\n",
    "by Excel": "\ufeffStart (s);End (s);Label;\r\n1,5;4;left wave;\r\n;;;\r\n75;80,25;café;\r\n",
    "with sep": 'sep=,\nstart,end,label\n"1,5",4,"left wave"\n75,"80,25",café',
    "by Audacity": "1.500000\t4.000000\tleft wave\n75.000000\t80.250000\tcafé\n",
    "typed": "Monday\n\nlabel, from, to\nleft  wave , 0:01.5, 4 s\n# later\ncafé,1:15,1:20.25",
    "in ms": "class\tstart_ms\tend\tnotes\nleft wave\t1500\t4000\tok\ncafé\t75000\t80250\t\n",
    "with hours": '# start end label\n0:01:15 00:01:20,250 café\n1.5  4  "left wave"\n',
    "with files": "File,Start time,End time,Gesture\n.\\a.h5,1.5,4,left wave\na.h5,75,80.25,café",
    "by a program": ",start,end,label\r0,1.5e0,4,left wave\r,start,end,label\r1,75,80.25,café\r",
}


@pytest.fixture
def table(tmp_path):
    (tmp_path / "a.h5").touch()
    return tmp_path / "a.csv"


@pytest.mark.parametrize("way", SAVED)
def test_a_label_file_is_read_however_it_was_saved(table, way):
    table.write_bytes(SAVED[way].encode())
    ((recording, ranges),) = read_label_files([table]).items()
    assert recording == table.with_suffix(".h5")
    assert [each[1:5] for each in ranges] == [
        (1_500_000, 4_000_000, False, "left wave"),
        (75_000_000, 80_250_000, False, "café"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("start,end,label\n1,5,4,5,wave", "line 2: it has more than 3 cells"),
        ("start,end,label\n1,2,a\n\n3,4,", "line 4: it has no label"),
        ("start,end,label\n4,2,a", "the end, 2, is not after the start, 4"),
        ("start,end,label\n-1,2,a", "'-1' is not a time"),
        ("start,end,label\n1,1:75,a", "'1:75' is not a time"),
        ('start,end,label\n1.5,4,a\n"1,200","1,300",b', "line 3: '1,200' may have decimals or"),
        ("start;end;label\n1,5;4;a\n1.200;1.300;b", "line 3: '1.200' may have decimals or"),
        ("start_ms;end_ms;label\n0;1.500;a", "decimals or thousands"),
        ("start,end,label\n1,3,a\n2,4,b", "line 3: its range overlaps that of .*line 2"),
        ("start,end,label\n1,2,wave\n3,4,Wave", "spell each class one way"),
        ("start,end,label,class\n1,2,a,b", "two columns could be the label"),
        ("start_frame,end_frame,label\n1,2,a", "needs the columns start, end and label"),
        ("start,duration,label\n1,2,a", "needs the columns start, end and label"),
        ("file,start,end,label\nb.h5,1,2,a", r"line 2: .*b\.h5 does not exist"),
        ("start,end,label\n", "lists no time ranges"),
        ("start,end,label\n1,2,café", "not UTF-8"),
    ],
)
def test_mistakes_are_named(table, text, cause):
    table.write_bytes(text.encode("cp1252"))
    with pytest.raises(ValueError, match=cause):
        read_label_files([table])


ZERO_US = 1_700_000_000_000_000


@pytest.fixture
def session(tmp_path):
    """A second of edges going left, one of them going right, and again."""
    rng, ways = np.random.default_rng(0), (["left"] * 10 + ["right"] * 10) * 2
    sweeps = [scenes.sweep(way, rng, start_us=ZERO_US + 100_000 * n) for n, way in enumerate(ways)]
    sweeps[0]["t"][0] = ZERO_US
    write_events(tmp_path / "session.h5", join(sweeps), size=(16, 16))
    return tmp_path / "session.h5"


def direction(example):
    """By how the edge moves within one sweep."""
    events = example.read()
    events = events[abs(events["t"] - example.start_us - 45_000) < 40_000]
    return "right" if np.corrcoef(events["t"] - ZERO_US, events["x"])[0, 1] > 0 else "left"


@pytest.mark.parametrize(
    ("name", "given", "text"),
    [
        ("session.csv", "session.h5", "start,end,label\n3,4.5,right\n0,1,left\n1,2,right"),
        ("labels.txt", ".", "0\t1\tleft\n1\t2\tright\n3\t4.5\tright"),
        ("x.csv", "x.csv", "file,start,end,label\n@,0,1,left\n@,1,2,right\n@,3,4,right"),
        (
            "session_labels.csv",
            ".",
            "class,startTime_usec,endTime_usec\n"
            + "".join(
                f"{way},{ZERO_US + s * 10**6},{ZERO_US + (s + 1) * 10**6}\n"
                for s, way in ((0, "left"), (1, "right"), (3, "right"))
            ),
        ),
    ],
)
def test_the_ranges_of_a_long_recording_become_examples(session, name, given, text):
    session.with_name(name).write_text(text.replace("@", session.name))
    data = read_dataset(session.parent / given, window_ms=100, holdout=0.5)
    assert (data.classes, len(data.train), len(data.validation)) == (("left", "right"), 20, 10)
    for example in (*data.train, *data.validation):
        assert data.classes[example.label] == direction(example)


def test_labels_that_do_not_fit_their_recording_are_refused(session):
    with pytest.raises(ValueError, match=r"has no labels.*session\.csv"):
        read_dataset(session)
    session.with_suffix(".csv").write_text("start,end,label\n0,1,left\n1000,2000,right")
    with pytest.raises(ValueError, match=r"line 3: the range is outside .* (4|3\.99\d*) s long"):
        read_dataset(session)
    session.with_suffix(".csv").rename(session.with_name("other.csv"))
    with pytest.raises(ValueError, match=r"other\.csv names no recording"):
        read_dataset(session.with_name("other.csv"))
