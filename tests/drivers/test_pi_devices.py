import pytest

from tests.fakes import pi_devices
from tests.fakes.signatures import check_signatures, real_definition


@pytest.mark.parametrize("fake", [pi_devices.Hailo, pi_devices.IMX500])
def test_the_stand_ins_have_the_real_packages_signatures(fake):
    name = fake.__name__.lower()
    check_signatures(fake, real_definition(f"devices/{name}/{name}", fake.__name__))


def test_the_chips_name_takes_no_argument():
    assert not real_definition("devices/hailo/hailo", "hailo_architecture").args.args
