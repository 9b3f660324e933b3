"""Runs the test suites against a build folder, and ends with one line of totals."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
SUITES = ["unit", "lit", "python"]


def llvm_tools(build: Path) -> Path:
    """The folder of the LLVM that the build uses."""
    found = re.search(r"(?m)^CUTE_TBLGEN:\w+=(.*)$", (build / "CMakeCache.txt").read_text())
    if not found:
        sys.exit(f"error: {build} is no build folder of cute-mlir")
    return Path(found[1]).resolve().parent


def command(suite: str, build: Path, jobs: int, report: Path) -> list[str]:
    if suite == "unit":
        flags = ["--output-on-failure", "--no-tests=error", "--output-junit", str(report)]
        return ["ctest", "--test-dir", str(build), f"-j{jobs}", *flags]
    if suite == "lit":
        search = f"{llvm_tools(build)}{os.pathsep}{os.environ['PATH']}"
        lit = shutil.which("lit", path=search) or shutil.which("llvm-lit", path=search) or "lit"
        return [lit, "-sv", f"-j{jobs}", f"--xunit-xml-output={report}", "test/lit"]
    return [sys.executable, "-m", "pytest", "-q", f"-n{jobs}", f"--junitxml={report}"]


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def run(suite: str, build: Path, jobs: int) -> Counter[str]:
    print(f"== {suite} tests", flush=True)
    paths = {"CUTE_BIN": str(build / "bin"), "CUTE_LLVM_BIN": str(llvm_tools(build))}
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        try:
            status = subprocess.call(
                command(suite, build, jobs, report), cwd=ROOT, env=os.environ | paths
            )
            counts.update(map(outcome, ElementTree.parse(report).iter("testcase")))
        except (OSError, ElementTree.ParseError) as error:
            print(f"error: the {suite} tests left no report: {error}", file=sys.stderr)
            status = 1
    # A suite that breaks down, or passes nothing, has failed too.
    if (status or not counts["passed"]) and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    totals: Counter[str] = Counter()
    for suite in arguments.suites:
        totals += run(suite, arguments.build.resolve(), arguments.jobs)
    if totals["skipped"]:
        print(f"{totals['skipped']} skipped")
    print(f"{totals['passed']} passed, {totals['failed']} failed")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
