"""Where the models and the reference data lie. Neither is part of the repository."""

import os
from pathlib import Path

_BESIDE_CHECKOUT = Path(__file__).resolve().parents[2] / "shared"
DATA = Path(os.environ.get("KINESIGHT_DATA", _BESIDE_CHECKOUT / "data"))
MIRROR = Path(os.environ.get("KINESIGHT_MIRROR", _BESIDE_CHECKOUT / "mirror"))
