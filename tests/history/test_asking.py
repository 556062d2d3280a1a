"""`kinesight history`, and the same questions over HTTP."""

import asyncio
import csv
import io
import json
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from click.testing import CliRunner
from starlette.applications import Starlette

from kinesight.cli import history as cli
from kinesight.cli.main import main
from kinesight.core.fields import Fields
from kinesight.settings import Settings
from kinesight.web.history_routes import history_routes
from tests.history.happenings import KNOCKS, Camera, Scripted, knock, smoke

FORMULA = "=cmd|' OR 1; --"


@pytest.fixture
def house(db, monkeypatch, tmp_path):
    """Two cameras' events, in the service's state folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STATE_DIRECTORY", str(db.parent))
    monkeypatch.setattr(cli, "_SERVICE_CONFIG", tmp_path / "kinesight.toml")
    monkeypatch.setattr("kinesight.core.logs.log_to_stderr", lambda: None)
    monkeypatch.setattr("kinesight.history.periods.now_us", lambda: 1_798_887_600_000_000)
    options = {
        "history": db,
        "clip_dir": db.parent / "clips",
        "clip_events": "smoke",
        "live": False,
    }
    with (
        Camera(camera_name="hall", **options) as hall,
        Camera(camera_name="Küche", **options) as other,
    ):
        hall.sees(knock(loud=True), knock(id=2), at="2027-01-01 07:10")
        hall.sees(smoke(4), at="2027-01-01 22:42:10", frames=5)
        hall.sees(knock(), at="2027-01-02 00:00")
        other.sees(knock(FORMULA), at="2027-01-01 08:00")
    return db


def ask(*arguments):
    return CliRunner().invoke(main, ["history", *map(str, arguments)], catch_exceptions=False)


def test_an_owner_finds_yesterday_s_alarm(house):
    clip = house.parent / "clips/kinesight-20270101-224210-hall-alarm-smoke.urgent.mp4"
    found = ask("--day", "yesterday", "--kind", "Alarm").stdout
    assert found == f"2027-01-01 22:42:10  hall  alarm  smoke  id=4  {clip}\n"
    assert len(ask().stdout.splitlines()) == 5
    assert [line[11:16] for line in ask("--last", 2).stdout.splitlines()] == ["22:42", "00:00"]


def test_a_day_s_totals_for_two_cameras_as_csv(house, tmp_path):
    out = tmp_path / "totals.csv"
    ask("--day", "yesterday", "--totals", "day", "--camera", "hall", "--camera", "küche", "-o", out)
    assert out.read_text().splitlines() == [
        "day,camera,kind,place,event,count",
        "2027-01-01,hall,alarm,,smoke,1",
        "2027-01-01,hall,call,door,knock,2",
        f"2027-01-01,Küche,call,'{FORMULA},knock,1",
    ]
    by_hour = ask("--totals", "hour", "--place", "door").stdout.splitlines()
    assert by_hour == [
        "2027-01-01 07:00  hall  call  door  knock  2",
        "2027-01-02 00:00  hall  call  door  knock  1",
    ]


def test_several_files_export_as_one(house, tmp_path):
    with Camera("2027-01-01 07:30", history=tmp_path / "shed.db", camera_name="shed") as shed:
        shed.sees(knock())
    rows = list(
        csv.DictReader(io.StringIO(ask(house, tmp_path / "shed.db", house, "-o", "-").stdout))
    )
    assert [row["camera"] for row in rows] == ["hall", "hall", "shed", "Küche", "hall", "hall"]
    assert (rows[0]["time"], rows[0]["details"]) == (
        "2027-01-01T07:10:00.000+01:00",
        '{"loud":true}',
    )
    ask("--place", FORMULA, "-o", tmp_path / "a.jsonl")
    assert json.loads((tmp_path / "a.jsonl").read_text())["place"] == FORMULA


def test_the_service_s_settings_may_name_another_file(house):
    house.rename(house.with_name("other.db"))
    assert "there is no history at" in ask().stderr
    cli._SERVICE_CONFIG.write_text('history = "other.db"')
    assert len(ask().stdout.splitlines()) == 5


def test_a_mistake_in_the_service_s_settings_does_not_hide_its_history(house):
    cli._SERVICE_CONFIG.write_text("flipp = true")
    assert len(ask().stdout.splitlines()) == 5


def test_a_history_in_the_working_folder_comes_first(house, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY")
    monkeypatch.chdir(house.parent)
    cli._SERVICE_CONFIG.write_text('history = "other.db"')
    assert len(ask().stdout.splitlines()) == 5


def test_mistakes_are_named(house, tmp_path, caplog):
    assert ask("--place", "dor").stdout == ""
    assert "no place 'dor'; it has" in caplog.text
    for arguments, status, why in [
        (["--day", "tuesday", "-o", tmp_path / "a.csv"], 2, "'tuesday' is not a time"),
        (["--since", "today", "--until", "2026-01-01"], 2, "earlier than"),
        (["--since", "1971-01-01", "--totals", "hour"], 2, "at most 10000 hours"),
        (["-o", house], 2, ".csv or .jsonl"),
        ([tmp_path / "none.db"], 1, "No such file"),
        ([tmp_path], 1, "is a folder"),
    ]:
        done = ask(*arguments)
        assert done.exit_code == status and why in done.stderr
    assert not (tmp_path / "a.csv").exists()


def client(db, fields=Scripted.fields, **options):
    options = {"history": db, "clip_dir": db.parent / "clips", "camera_name": "hall", **options}
    run = SimpleNamespace(settings=Settings.of(**options), fields=Fields(fields))
    transport = httpx.ASGITransport(Starlette(routes=history_routes(run)))
    http = httpx.AsyncClient(transport=transport, base_url="http://localhost", trust_env=False)
    return SimpleNamespace(get=lambda path, **more: asyncio.run(http.get(path, **more)))


def test_http_serves_pages_totals_and_clips(house):
    http = client(house)
    page = http.get("/api/history?limit=3").json()
    assert [event["event"] for event in page["events"]] == ["knock", "smoke", "knock"]
    last = http.get("/api/history", params={"limit": 1, "before": page["next"]}).json()
    assert (last["events"][0]["details"], last["next"]) == ({"loud": True}, None)
    assert len(http.get("/api/history?camera=*&day=yesterday").json()["events"]) == 4

    alarm = page["events"][1]
    assert http.get(alarm["thumbnail"]).headers["content-type"] == "image/jpeg"
    part = http.get(alarm["clip"], headers={"range": "bytes=4-7"})
    assert (part.status_code, part.content, part.headers["content-type"]) == (
        206,
        b"ftyp",
        "video/mp4",
    )

    today = http.get("/api/history/totals").json()
    assert today["periods"][1] == "2027-01-02T01:00:00+01:00"
    assert [(each["place"], each["counts"]) for each in today["series"]] == [
        ("door", [1] + [0] * 23)
    ]
    exported = http.get("/api/history/totals?by=day&since=7d&event=knock&format=csv").text
    assert [row["count"] for row in csv.DictReader(io.StringIO(exported))] == ["2", "1"]
    assert len(http.get("/api/history?format=csv").text.splitlines()) == 5


def test_http_serves_no_other_file_and_no_picture_under_privacy(house):
    (house.parent / "clips/holiday.mp4").write_text("private")
    for name in (
        "holiday.mp4",
        "..%2Fhistory.db",
        "kinesight-20270101-000000-a-" + "b" * 300 + ".mp4",
    ):
        assert client(house).get(f"/api/clips/{name}").status_code == 404
    (alarm,) = client(house).get("/api/history?kind=alarm").json()["events"]
    assert client(house, camera_name="Küche").get(alarm["clip"]).status_code == 404
    private = client(house, privacy=True)
    (hidden,) = private.get("/api/history?kind=alarm").json()["events"]
    for link in ("clip", "thumbnail"):
        assert (hidden[link], private.get(alarm[link]).status_code) == (None, 404)


@pytest.mark.parametrize("form", ["json", "csv"])
def test_under_privacy_http_gives_only_details_that_are_declared_safe(house, form):
    def tells(fields, *, privacy):
        answer = client(house, fields, privacy=privacy).get(f"/api/history?format={form}").text
        assert "knock" in answer
        return "loud" in answer

    unsafe = [replace(KNOCKS, safe=False)]
    assert tells([KNOCKS], privacy=True) and tells(unsafe, privacy=False)
    assert not tells(unsafe, privacy=True) and not tells([], privacy=True)


def test_http_names_mistakes(db):
    http = client(db)
    assert http.get("/api/history").json() == {"events": [], "next": None}
    for query in (
        "limit=0",
        "before=x",
        f"before={2**64}",
        "day=soon&format=csv",
        "zone=a",
        "by=week",
    ):
        assert http.get(f"/api/history?{query}").status_code == 400
    assert client(db, history_days=0).get("/api/history").status_code == 404
    assert not db.parent.exists()
