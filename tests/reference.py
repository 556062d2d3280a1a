"""Where the models, reference data and earlier releases' files lie, outside the repository."""

import os
from pathlib import Path

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared"
DATA = Path(os.environ.get("KINESIGHT_DATA", _BESIDE_CHECKOUT / "data"))
MIRROR = Path(os.environ.get("KINESIGHT_MIRROR", _BESIDE_CHECKOUT / "mirror"))
RELEASED = Path(os.environ.get("KINESIGHT_RELEASED", _BESIDE_CHECKOUT / "released"))
