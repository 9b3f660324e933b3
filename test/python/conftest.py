"""What all Python tests share: the fixtures, and the marks that skip a test."""

import importlib.util
import os
import sys

import numpy as np
import pytest
from harness import BIN, DEVICE, Runner
from sampling import SAMPLE

# The package cute_mlir of the same tree as the tools.
sys.path.insert(0, str(BIN.parent / "python"))

SKIPS = {
    "long": (os.environ.get("CUTE_LONG") != "1", "runs under scripts/test --long"),
    "gpu": (DEVICE == "cpu", "needs CUTE_DEVICE=cuda"),
    "simulator": (DEVICE != "cpu", "needs CUTE_DEVICE=cpu"),
    "torch": (not importlib.util.find_spec("torch"), "runs under scripts/test --torch"),
}


def pytest_configure(config):
    for mark, (_, reason) in SKIPS.items():
        config.addinivalue_line("markers", f"{mark}: {reason}")


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"CUTE_SAMPLE={SAMPLE} repeats this run's rotating samples")


def pytest_runtest_setup(item):
    for mark, (skip, reason) in SKIPS.items():
        if skip and item.get_closest_marker(mark):
            pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUTE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def run(tmp_path):
    return Runner(tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
