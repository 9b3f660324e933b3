#!/usr/bin/env python3
"""Turns the op records of dialect/ops/*.td into C, or into the reference in docs/ops/."""

import argparse
import json
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RECORDS = Path(__file__).resolve().parent / "ops"
NOTICE = "Generated from dialect/ops/*.td by dialect/generate.py."


@dataclass(frozen=True)
class Operand:
    name: str
    kinds: list[str]
    arity: str


@dataclass(frozen=True)
class Op:
    """A record of class Op. Its enumerations hold the names of the C constants."""

    name: str
    file: Path
    line: int
    operands: list[Operand]
    parameters: str
    parameter_names: list[str]
    syntax: str
    effect: str
    stage: str
    place: str
    nvidia: bool
    summary: str
    description: str
    precondition: str
    result: str
    example: str
    output: str

    @property
    def rule(self) -> str | None:
        return None if self.stage == "STAGE_SPECIALIZE" else f"cute_rule_{self.name}"

    @property
    def source(self) -> str:
        """The example as a whole program."""
        if "@main" in self.example:
            return self.example + "\n"
        return f"cute.func @main() {{\n{textwrap.indent(self.example, '  ')}\n}}\n"


def read_op(records: dict[str, Any], record: dict[str, Any]) -> Op:
    def field(name: str) -> Any:
        return records[record[name]["def"]]

    def text(name: str) -> str:
        first, _, rest = record[name].partition("\n")
        return f"{first.strip()}\n{textwrap.dedent(rest)}".strip("\n").rstrip()

    file, line = record["!locs"][-1].rsplit(":", 1)
    operands = [records[operand["def"]] for operand in record["operands"]]
    return Op(
        name=record["name"],
        file=RECORDS / file,
        line=int(line),
        operands=[
            Operand(o["name"], list(dict.fromkeys(o["kinds"])), o["arity"]) for o in operands
        ],
        parameters=field("parameters")["constant"],
        parameter_names=field("parameters")["names"],
        syntax=field("syntax")["constant"],
        effect=field("effect")["constant"],
        stage=field("stage")["constant"],
        place=field("place")["constant"],
        nvidia=bool(record["nvidia"]),
        summary=text("summary"),
        description=text("description"),
        precondition=text("precondition"),
        result=text("result"),
        example=text("example"),
        output=text("output"),
    )


def read_ops(tblgen: str) -> list[Op]:
    """Every op, sorted by name."""
    files = sorted(path.name for path in RECORDS.glob("*.td"))
    dump = subprocess.run(
        [tblgen, "--dump-json", "-I", str(RECORDS)],
        input="".join(f'include "{name}"\n' for name in files),
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    if dump.returncode:
        sys.exit(dump.returncode)
    records = json.loads(dump.stdout)
    ops: dict[str, Op] = {}
    for name in records["!instanceof"]["Op"]:
        op = read_op(records, records[name])
        if op.name in ops:
            sys.exit(f"{op.file}:{op.line}: error: {ops[op.name].file.name} has cute.{op.name} too")
        ops[op.name] = op
    return [ops[name] for name in sorted(ops)]


# ---- C


def rules_header(ops: list[Op]) -> str:
    rules = "".join(f"Rule {op.rule};\n" for op in ops if op.rule)
    return f"// {NOTICE}\n{rules}"


def row(op: Op) -> str:
    fields = [f'.name = "{op.name}"', f".rule = {op.rule or 'NULL'}"]
    if op.operands:
        operands = ", ".join(
            f'{{"{o.name}", {" | ".join(f"KINDS(KIND_{k})" for k in o.kinds)}, ARITY_{o.arity}}}'
            for o in op.operands
        )
        fields += [
            f".operand_count = {len(op.operands)}",
            f".operands = (const OperandRow[]){{{operands}}}",
        ]
    if op.parameter_names:
        names = ", ".join(f'"{name}"' for name in op.parameter_names)
        fields += [
            f".parameter_name_count = {len(op.parameter_names)}",
            f".parameter_names = (const char *const[]){{{names}}}",
        ]
    for name in ("parameters", "syntax", "effect", "stage", "place"):
        fields.append(f".{name} = {getattr(op, name)}")
    fields.append(f".nvidia = {str(op.nvidia).lower()}")
    return "{" + ",\n ".join(fields) + "},\n"


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def write_c(ops: list[Op], folder: Path) -> None:
    write_if_changed(folder / "rules.inc", rules_header(ops))
    write_if_changed(folder / "rows.inc", f"// {NOTICE}\n" + "".join(map(row, ops)))


# ---- The reference

EVERY_KIND = 20  # a longer list of kinds is not spelled out
PLACES = {"PLACE_HOST": "Host code only.", "PLACE_KERNEL": "Kernels only."}


def signature(op: Op) -> str:
    names = ", ".join(op.parameter_names)
    parameters = {
        "PARAMETERS_NONE": "",
        "PARAMETERS_OPTIONAL_MODES": f"<[{names}, ...]>",
        "PARAMETERS_MODES": f"<[{names}, ...]>",
        "PARAMETERS_INTEGERS": f"<{names}>",
        "PARAMETERS_FLAG": f"<{{{names}}}>",
    }[op.parameters]
    marks = {"ONE": "", "OPTIONAL": "?", "VARIADIC": "..."}
    operands = ", ".join(o.name + marks[o.arity] for o in op.operands if o.name != "if")
    condition = " [if ...]" if any(o.name == "if" for o in op.operands) else ""
    return f"cute.{op.name}{parameters}" + (f"({operands})" if operands else "") + condition


def operand_line(operand: Operand) -> str:
    kinds = ", ".join(kind.lower() for kind in operand.kinds)
    return f"- `{operand.name}`: {'any value' if len(operand.kinds) > EVERY_KIND else kinds}"


def section(op: Op) -> str:
    optional = op.parameters in ("PARAMETERS_OPTIONAL_MODES", "PARAMETERS_FLAG")
    notes = [
        "The part in `<>` may be left out." if optional else "",
        PLACES.get(op.place, ""),
        "Also in NVIDIA's dialect." if op.nvidia else "",
    ]
    parts = [
        f"## cute.{op.name}",
        op.summary,
        " ".join(filter(None, [f"`{signature(op)}`", *notes])) if op.operands or op.rule else "",
        "\n".join(map(operand_line, op.operands)),
        op.description,
        op.precondition and f"**Precondition.** {op.precondition}",
        op.result and f"**Result.** {op.result}",
        op.example and f"```mlir\n{op.example}\n```",
        op.output and f"prints\n\n```\n{op.output}\n```",
    ]
    return "\n\n".join(filter(None, parts))


def introduction(file: Path) -> str:
    comment = re.match(r"(//.*\n)*", file.read_text())
    return re.sub(r"(?m)^// ?", "", comment[0] if comment else "").strip()


def reference(ops: list[Op]) -> dict[str, str]:
    """The pages of docs/ops/, by file name."""
    pages, index = {}, []
    for file in sorted({op.file for op in ops}):
        own = sorted((op for op in ops if op.file == file), key=lambda op: op.line)
        title, page = file.stem.replace("_", " ").capitalize(), f"{file.stem}.md"
        parts = [f"<!-- {NOTICE} -->\n# {title}", introduction(file), *map(section, own)]
        pages[page] = "\n\n".join(parts) + "\n"
        links = ", ".join(f"[{op.name}]({page}#cute{op.name})" for op in own)
        index.append(f"| [{title}]({page}) | {links} |\n")
    pages["README.md"] = (
        f"<!-- {NOTICE} -->\n# Op reference\n\n"
        "In a signature, `name?` is optional and `name...` may repeat. An example with no `@main`\n"
        "is the body of `cute.func @main()`. A test runs every example and compares its output.\n\n"
        "| Page | Ops |\n|---|---|\n" + "".join(index)
    )
    return pages


def write_reference(ops: list[Op], folder: Path) -> None:
    pages = reference(ops)
    for name, text in pages.items():
        write_if_changed(folder / name, text)
    for path in folder.glob("*.md"):
        if path.name not in pages and NOTICE in path.read_text():
            path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=["c", "reference"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tblgen", default="llvm-tblgen-22")
    arguments = parser.parse_args()
    write = write_c if arguments.product == "c" else write_reference
    write(read_ops(arguments.tblgen), arguments.folder)


if __name__ == "__main__":
    main()
