"""Every setting that takes a size reads the same spellings."""

import pytest

from kinesight.settings import Settings, SettingsError
from kinesight.settings.clips import ClipSettings

KEYS = [(Settings, key) for key in ("size", "camera_size", "sensor_size")]
KEYS += [(ClipSettings, "resize")]


@pytest.mark.parametrize(("section", "key"), KEYS)
def test_spellings(section, key):
    for text in ("640x480", " 640 X 480 ", "640\N{MULTIPLICATION SIGN}480", "640*480", "640, 480"):
        assert getattr(section.of(**{key: text}), key) == "640x480"
    for text in ("big", "640x", "0x480", "-640x480", "640x480x3", "10000x480", "640.5x480"):
        with pytest.raises(SettingsError, match=key):
            section.of(**{key: text})


def test_small_sizes_and_a_single_side():
    assert Settings.of(sensor_size="1x9999").sensor_size_px == (1, 9999)
    assert ClipSettings.of(resize="8x4").frame_size == (8, 4)
    assert ClipSettings.of(resize=" 112 ").frame_size == 112
    with pytest.raises(SettingsError, match="33 to 4097"):
        Settings.of(camera_size="32x32")
