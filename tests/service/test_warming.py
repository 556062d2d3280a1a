from kinesight.assembly.warming import warm_up
from kinesight.service.install import CACHE
from kinesight.settings import Settings
from tests.media import kinesight
from tests.service.harness import Service


def test_after_an_install_the_service_neither_downloads_nor_compiles(tmp_path, mirror):
    settings = {"poses": True, "size": "161x129", "score_threshold": 0.0, "gate": False}
    (tmp_path / "given.toml").write_text('size = "161x129"')
    done = kinesight("service", "install", "--root", "root", "--config", "given.toml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    cache = tmp_path / "root" / CACHE
    compiled = set(cache.rglob("*.nbc"))
    assert compiled
    assert list(cache.glob("posenet*edgetpu.tflite"))

    fetched = set(cache.glob("*.*"))
    environment = {"KINESIGHT_CACHE": str(cache), "NUMBA_CACHE_DIR": str(cache / "numba")}
    with Service(
        tmp_path, {**settings, "camera_timeout_s": 20}, environment=environment
    ) as service:
        service.wait_for_results(count=15)
    assert set(cache.glob("*.*")) == fetched
    assert set(cache.rglob("*.nbc")) == compiled


def test_shapes_for_a_larger_camera_are_not_reported_as_outside_the_picture(caplog):
    far = "1500,900 1900,900 1900,1000"
    shapes = {"zones": {"a": far}, "ignore": {"b": far}, "lines": {"c": "1500,900 1900,900"}}
    warm_up(Settings(poses=False, **shapes), None)
    assert not caplog.messages
