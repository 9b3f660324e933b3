"""Arrays for the examples: torch's on a GPU if both are there, else NumPy's."""

import importlib
import importlib.util
import os
from typing import Any

import cute_mlir as cute
import numpy as np

ON_GPU = bool(
    os.environ.get("CUTE_DEVICE") != "cpu"
    and cute.device_count()
    and importlib.util.find_spec("torch")
)


def random(size: int) -> Any:
    values = np.random.default_rng().random(size, np.float32)
    return importlib.import_module("torch").from_numpy(values).cuda() if ON_GPU else values
