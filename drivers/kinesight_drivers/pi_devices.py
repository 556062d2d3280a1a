"""picamera2's classes for the Pi's accelerators."""

import logging
import sys
from importlib import import_module
from typing import Any

_log = logging.getLogger(__name__)


def pi_device(name: str, package: str) -> Any:
    """A member of `picamera2.devices`. If it is missing, the error names apt's `package`."""
    try:
        member = getattr(import_module("picamera2.devices"), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise OSError(
            f"picamera2's {name} cannot be imported ({error}): sudo apt install {package} "
            "python3-picamera2, and make the venv with --system-site-packages"
        ) from None
    # Its module prints its complaints to standard output, where our results may be going.
    vars(sys.modules[member.__module__])["print"] = lambda text: _log.debug("%s", text)
    return member
