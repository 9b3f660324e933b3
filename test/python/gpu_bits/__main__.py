"""Records the reference on a GPU. In test/python: python -m gpu_bits"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import COUNT, REFERENCE, WIDTHS, run, save

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--target", default="sm_90a")
parser.add_argument("--count", type=int, default=COUNT)
parser.add_argument("-o", dest="output", type=Path, default=REFERENCE)
options = parser.parse_args()

with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(6) as pool:
    flags = ["--device", options.device, "--target", options.target]
    rows = pool.map(lambda type_: run(Path(folder), type_, *flags, count=options.count), WIDTHS)
    save(dict(zip(WIDTHS, rows, strict=True)), options.output)
