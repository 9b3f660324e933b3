"""Runs the fuzzers of a build with CUTE_SANITIZE=fuzzer, and says how many inputs each tried."""

import argparse
import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CORPORA = {path.stem: path for path in sorted((ROOT / "test/fuzz").glob("*.corpus"))}
LONGEST_INPUT = 2000


def unescape(line: bytes) -> bytes:
    return re.sub(
        rb"\\n|\\x(..)", lambda found: bytes([int(found[1], 16)]) if found[1] else b"\n", line
    )


def sources() -> Iterator[bytes]:
    """The cases of the lit tests, and the example of each op."""
    for path in (ROOT / "test/lit").rglob("*.mlir"):
        for case in path.read_bytes().split(b"// -----"):
            yield re.sub(rb"//.*|(?m:^\s+)", b"", case)
    for path in (ROOT / "dialect/ops").glob("*.td"):
        for example in re.findall(rb"(?s)let example = \[\{(.*?)\}\];", path.read_bytes()):
            text = re.sub(rb"(?m)^\s+", b"", example)
            yield text if b"@main" in text else b"cute.func @main() {\n%s\n}" % text


def ops() -> Iterator[bytes]:
    """Each op, on a few choices of operands."""
    chance = random.Random(0)
    for path in sorted((ROOT / "dialect/ops").glob("*.td")):
        for name in re.findall(rb'Op<"(\w+)"', path.read_bytes()):
            for count in [0, 1, 2, 3, 4] + [1, 2, 3] * 4:
                line = b"%s %s" % (name, chance.randbytes(count))
                yield from (b"!" + line, line + b"\n!print 0", b"*" + line)


MORE_SEEDS = {"source": sources, "ops": ops}


def fuzz(build: Path, name: str, seconds: int) -> bool:
    folder = build / "corpus" / name
    folder.mkdir(parents=True, exist_ok=True)
    seeds = [unescape(line) for line in CORPORA[name].read_bytes().splitlines()]
    for number, seed in enumerate([*seeds, *MORE_SEEDS.get(name, tuple)()]):
        if len(seed) <= LONGEST_INPUT:
            (folder / f"seed-{number}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUT}", "-print_final_stats=1"]
    log = folder.with_suffix(".log")
    with log.open("w") as output:
        command = [
            str(build / "test/fuzz" / f"fuzz_{name}"),
            *flags,
            f"-artifact_prefix=../{name}-",
        ]
        status = subprocess.call([*command, "."], cwd=folder, stderr=output)
    runs = re.findall(rb"number_of_executed_units: (\d+)", log.read_bytes())
    verdict = f"failed; see {log}" if status else "clean"
    print(f"{name}: {int(runs[-1]) if runs else 0:,} inputs, {verdict}", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CORPORA)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each; 600 by default")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many run at once")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CORPORA):
        parser.error(f"there is no fuzzer '{min(unknown)}'; they are {', '.join(CORPORA)}")
    build = arguments.build.resolve()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        names = arguments.names or CORPORA
        clean = list(pool.map(lambda name: fuzz(build, name, arguments.seconds), names))
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
