"""Writes the pages of docs/ that follow from the kernels' comments and from the tools' output."""

import argparse
import re
import subprocess
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "<!-- Written by scripts/pages.py: cmake --build build --target reference -->\n"
FUNCTION = re.compile(r"(?m)^((?://.*\n)*)cute\.func (@[^{]*?) \{$")

KERNELS = """# The kernels

Each file of [`kernels/`](../kernels) has one entry. Run it with `cute-run NAME.mlir`, compile it
with `cute.compile("NAME.mlir", ...)`, or call it after `cute.import "NAME.mlir"`. A parameter with
a default is a compile-time constant. The functions that they share have [a page of their
own](kernel-library.md).
"""
LIBRARY = """# The kernel library

These are the public functions of [`kernels/lib/`](../kernels/lib), which [the kernels](kernels.md)
are made of. After `cute.import "lib/NAME.mlir"`, your own kernels can call them too.
"""
STAGES = """# One kernel, stage by stage

This page follows [`examples/stages.mlir`](../examples/stages.mlir) through the compiler. It shows
the kernel alone, and leaves out the host code. [Architecture](architecture.md#stages) describes the
stages.

```sh
cute-opt examples/stages.mlir --cute-pipeline='args=2xf32 until=STAGE'
```
"""
WHAT_TO_SEE = {
    "import": "The kernel is still generic: every value has the placeholder type.",
    "specialize": "Each expression is now a typed op. All that is static is in the types.",
    "allocate-smem": "The allocation has become an offset into the block's shared memory.",
    "expand-copies": "Layout and alignment allow the copy to be one load and one store of 8 bytes.",
    "fold-static": "Ops whose results are unused, or wholly static, are gone.",
    "expand-ops": "Each op's rule has written its arithmetic, and a check for its precondition.",
    "to-base": "A tensor is now only its dynamic leaves, which here is one pointer.",
    "lower-checks": "The check has become a branch to a report.",
    "to-nvvm": "Only LLVM's and NVVM's ops are left.",
}


def prose(comment: str) -> str:
    """The text of `//` lines. An indented one becomes code."""
    lines = [line[3:] for line in comment.splitlines() if not line.startswith("// ----")]
    text = "\n".join(f"  {line}" if line.startswith("  ") else line for line in lines)
    return re.sub(r"(?<![`\w])@\w+(?!`)", r"`\g<0>`", text).strip("\n")


def section(path: Path) -> str:
    source = path.read_text()
    name = path.relative_to(ROOT / "kernels")
    opening = re.match(r"(//.*\n)*", source)
    parts = [f"## [{name}](../kernels/{name})", prose(opening[0] if opening else "")]
    for comment, signature in FUNCTION.findall(source):
        line = textwrap.fill(" ".join(signature.split()), 100, subsequent_indent="    ")
        parts += [f"```\n{line}\n```", prose(comment)]
    return "\n\n".join(filter(None, parts)) + "\n"


def reference(introduction: str, paths: list[Path]) -> str:
    return "\n".join([NOTICE + introduction, *map(section, sorted(paths))])


def stages(tools: Path) -> str:
    source = ROOT / "examples/stages.mlir"

    def output_of(tool: str, *flags: str) -> str:
        command = [str(tools / tool), str(source.relative_to(ROOT)), *flags]
        return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout

    parts = [NOTICE + STAGES, f"```\n{source.read_text()}```\n"]
    for stage, remark in WHAT_TO_SEE.items():
        module = output_of("cute-opt", f"--cute-pipeline=args=2xf32 until={stage}")
        kernel = re.findall(r"(?ms)^(( +)\S+ @spread\(.*?^\2})", module)[0][0]
        parts.append(f"## After cute-{stage}\n\n{remark}\n\n```\n{textwrap.dedent(kernel)}\n```\n")
    ptx = output_of("cute-compile", "--arg", "2xf32", "--emit", "ptx")
    entry = re.sub(r"\n+", "\n", ptx[ptx.index(".visible .entry") :]).expandtabs(4)
    parts.append(f"## As PTX\n\nWithout `--check`, the check is gone.\n\n```\n{entry}```\n")
    return "\n".join(parts)


def pages(tools: Path) -> dict[str, str]:
    kernels = ROOT / "kernels"
    return {
        "kernels.md": reference(KERNELS, list(kernels.glob("*.mlir"))),
        "kernel-library.md": reference(LIBRARY, list(kernels.glob("lib/**/*.mlir"))),
        "stages.md": stages(tools),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="the folder of cute-opt and cute-compile")
    for page, text in pages(parser.parse_args().tools).items():
        (ROOT / "docs" / page).write_text(text)
