#!/usr/bin/env python3
"""Resident memory and threads over 1,000 different compiles from Python, each called and released.

The kernels run on the GPU if there is one, and else on the simulator.
"""

import re
from pathlib import Path

import cute_mlir as cute

FIRST, LAST = 100, 1000
SOURCE = """
cute.kernel @kernel(%%n) {
  cute.if eq(%%n * %d + thread_idx(), -1) {
    cute.print(%%n)
  }
}
cute.func @main(%%n) {
  cute.launch @kernel(%%n) grid(2) block(64)
}
"""


def status(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    resident = []
    for count in range(1, LAST + 1):
        cute.compile(SOURCE % count, 0, options="--no-cache")(1)
        if count in (FIRST, LAST):
            resident.append(status("VmRSS"))
            print(f"after {count}: {resident[-1] / 1024:.1f} MiB, {status('Threads')} threads")
    print(f"growth: {resident[1] / resident[0] - 1:.1%}")


if __name__ == "__main__":
    main()
