import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

from harness import BIN, DEVICE

from . import failure, generate

sys.path.insert(0, str(BIN.parent / "python"))
warnings.filterwarnings("ignore", ".*(a run-time index moves this fragment|spills|ptxas says)")

through_builder = "--builder" in sys.argv
if through_builder:
    sys.argv.remove("--builder")
first = int(sys.argv[1])
seeds = range(first, int(sys.argv[2]) if sys.argv[2:] else first + 1)
if len(seeds) == 1:
    print(generate(first))
failed, check = 0, partial(failure, through_builder=through_builder)
# One process shares a GPU; on the simulator Python's lock would be the limit.
with (ProcessPoolExecutor if DEVICE == "cpu" else ThreadPoolExecutor)(os.cpu_count()) as pool:
    for done, message in enumerate(pool.map(check, seeds, chunksize=10), 1):
        if message:
            failed += 1
            print(message, flush=True)
        if done % 250 == 0 or done == len(seeds):
            print(f"{done} kernels on {DEVICE}, {failed} failed", flush=True)
sys.exit(failed > 0)
