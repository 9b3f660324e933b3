"""Runs every numeric op on edge values and random bits, and keeps what a GPU gave for them."""

import json
import lzma
from pathlib import Path

import numpy as np
from harness import in_kernel, tool

from .cases import cases
from .operands import WIDTHS, operands

__all__ = ["WIDTHS", "cases", "fold", "load", "operands", "run", "save", "source"]

REFERENCE = Path(__file__).with_name("h100.xz")
COUNT = 512  # operands of each case in the reference


def function(row, case):
    return f"cute.func private @case{row}(%a, %b, %c, %cell) {{\n{case.body}\n}}\n"


def place(name, row, column, element):
    """Each operand and result has its own type, and lies in the low bits of a word."""
    return f"recast(get_iterator(%{name}[{row}, _]) + {column}, {element})"


def source(element, chosen, on_host):
    functions = "".join(function(row, case) for row, case in enumerate(chosen))
    body = f"%cell = cute.recast(get_iterator(%cells) + %i, {element})\n"
    for row, name in enumerate("abc"):
        body += f"%{name} = cute.load({place('x', row, '%i', element)}, 0)\n"
    for row, case in enumerate(chosen):
        body += f"%r{row} = cute.call @case{row}(%a, %b, %c, %cell)\n"
        body += f"cute.store({place('out', row, '%i', case.result)}, 0, %r{row})\n"
    main = f"{functions}cute.func @main(%x, %cells, %out)"
    if on_host:
        return f"{main} {{\ncute.for %i = 0 to size(%cells) {{\n{body}}}\n}}"
    return f"""{main} {{
      cute.launch @kernel(%x, %cells, %out) grid(size(%cells) / 256) block(256)
    }}
    cute.kernel @kernel(%x, %cells, %out) {{
      %i = cute.let(256 * block_idx() + thread_idx())
      {body}
    }}"""


def results(stem, text, chosen, *flags, env=None):
    path, out = stem.with_suffix(".mlir"), stem.with_suffix(".out.npy")
    path.write_text(text)
    tool("cute-run", path, *flags, "--out", f"out={out}", env=env)
    return dict(zip((case.name for case in chosen), np.load(out), strict=True))


def run(folder, element, *flags, count=COUNT, on_host=False, env=None):
    """The results' bits, by case. `flags` are cute-run's, and `count` is a multiple of 256."""
    chosen = [case for case in cases(element) if case.on_host or not on_host]
    x = folder / f"{element}.x.npy"
    np.save(x, operands(element, count))
    values = [f"--arg=@{x}", f"--arg={count}xui64", f"--arg={len(chosen)}x{count}xui64:zeros"]
    text = source(element, chosen, on_host)
    return results(folder / element, text, chosen, *flags, *values, env=env)


def fold(folder, element, columns, *flags):
    """As `run`, for a few operands that the compiler knows, and the cases that are one op."""
    chosen = [case for case in cases(element) if case.on_host and "\n" not in case.body]
    functions = "".join(function(row, case) for row, case in enumerate(chosen))
    body = ""
    for i, column in enumerate(operands(element, COUNT).T[columns]):
        known = ", ".join(f"bitcast({bits}, {element})" for bits in column.view(np.int64))
        for row, case in enumerate(chosen):
            body += f"%r{row}_{i} = cute.call @case{row}({known}, none)\n"
            body += f"cute.store({place('out', row, i, case.result)}, 0, %r{row}_{i})\n"
    values = [f"--arg={len(chosen)}x{len(columns)}xui64:zeros"]
    return results(folder / element, functions + in_kernel("%out", body), chosen, *flags, *values)


def save(recorded, path):
    """Writes a line of JSON that names the cases of each type, and then all their bits."""
    names = json.dumps({element: list(rows) for element, rows in recorded.items()})
    bits = np.array([row for rows in recorded.values() for row in rows.values()], "<u8")
    filters = [
        {"id": lzma.FILTER_LZMA2, "preset": 9 | lzma.PRESET_EXTREME, "lc": 1, "lp": 3, "pb": 3}
    ]
    path.write_bytes(lzma.compress(f"{names}\n".encode() + bits.tobytes(), filters=filters))


def load(path=REFERENCE):
    line, _, data = lzma.decompress(path.read_bytes()).partition(b"\n")
    names = json.loads(line)
    rows = iter(np.frombuffer(data, "<u8").reshape(sum(map(len, names.values())), -1))
    return {element: {name: next(rows) for name in names[element]} for element in names}
