import json

from tests.media import kinesight, numbered, write_video


def test_it_times_each_stage_and_writes_nothing(tmp_path, mirror):
    (tmp_path / "a.toml").write_text('out = ["out.jsonl"]\nrecord_dir = "recorded"')
    options = ["--seconds", 0.3, "--size", "161x129", "--no-gate", "--features", "--json"]
    done = kinesight("bench", "--config", "a.toml", *options, cwd=tmp_path)
    timings = json.loads(done.stdout)
    assert timings["stages"].keys() >= {"network", "people", "features"}
    assert timings["stages"]["people"]["calls"] == timings["results"]
    assert all(0 < stage["median_ms"] <= stage["p99_ms"] for stage in timings["stages"].values())
    assert timings["drivers"]["inference"] == "cpu"
    assert [path.name for path in tmp_path.iterdir()] == ["a.toml"]


def test_a_camera_shows_its_latency_and_a_short_file_is_refused(tmp_path):
    video = write_video(tmp_path / "a.mp4", [numbered(number) for number in range(3)])
    table = kinesight("bench", video, "--no-poses", "--loop", "--seconds", 0.1).stdout
    assert "\nlatency " in table
    assert "96x64" in table
    assert "too short" in kinesight("bench", video, "--no-poses").stderr
