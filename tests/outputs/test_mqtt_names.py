from unittest.mock import Mock

from kinesight.outputs.mqtt_names import YieldingOutput
from kinesight.settings import Settings
from tests.outputs.mosquitto import free_port


def test_a_name_is_free_as_soon_as_its_output_has_closed():
    settings, make = Settings(mqtt=f"127.0.0.1:{free_port()}", mqtt_name="hall"), Mock()
    for _ in range(500):
        YieldingOutput(settings, make, live=True).close()
    assert {call.args[0].mqtt_name for call in make.call_args_list} == {"hall"}
