"""Tests against outside implementations. They need a debug build and the reference data."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def lastword():
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[2] / "target"))
    return str(target / "debug" / "lastword")


@pytest.fixture
def snapshots():
    return Path(os.environ["LASTWORD_REFERENCE"], "data/chains/snapshots").resolve()
