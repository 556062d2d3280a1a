import gc

import pytest

from tests.media import numbered, write_video


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a tiny video that plays slowly."""
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4", [numbered(number) for number in range(20)], rate=10)
    return tmp_path


@pytest.fixture
def no_automatic_collection():
    """As in a quiet process that has run for long."""
    gc.disable()
    yield
    gc.enable()
