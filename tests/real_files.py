"""The real networks and data, which live beside the checkout."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("BRIDGE_DATA", Path(__file__).parents[2] / "shared" / "data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the folder of real files is absent; set BRIDGE_DATA")
