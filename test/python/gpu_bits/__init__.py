"""Runs every numeric op on edge values and random bits, and keeps what a GPU gave for them."""

import json
import lzma
from pathlib import Path

import numpy as np
from harness import tool

from .cases import cases
from .operands import WIDTHS, operands

REFERENCE = Path(__file__).with_name("h100.xz")
COUNT = 512  # operands of each case in the reference


def from_bits(bits, element):
    if element == "i1":
        return f"convert({bits}, i1)"
    return f"bitcast(convert({bits}, ui{WIDTHS[element]}), {element})"


def to_bits(value, element):
    return (
        f"convert({value if element == 'i1' else f'bitcast({value}, ui{WIDTHS[element]})'}, ui64)"
    )


def source(element, chosen, on_host):
    functions, body = "", ""
    for row, name in enumerate("abc"):
        body += f"%{name} = cute.let({from_bits(f'%x[{row}, %i]', element)})\n"
    body += f"%cell = cute.recast(get_iterator(%cells) + %i, {element})\n"
    for row, case in enumerate(chosen):
        functions += f"cute.func private @case{row}(%a, %b, %c, %cell) {{\n{case.body}\n}}\n"
        body += f"%r{row} = cute.call @case{row}(%a, %b, %c, %cell)\n"
        body += f"cute.store(%out, ({row}, %i), {to_bits(f'%r{row}', case.result)})\n"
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


def run(folder, element, *flags, count=COUNT, on_host=False, env=None):
    """The results' bits, by case. `flags` are cute-run's, and `count` is a multiple of 256."""
    chosen = [case for case in cases(element) if case.on_host or not on_host]
    path, x, out = (folder / f"{element}.{end}" for end in ("mlir", "x.npy", "out.npy"))
    path.write_text(source(element, chosen, on_host))
    np.save(x, operands(element, count))
    values = [f"--arg=@{x}", f"--arg={count}xui64", f"--arg={len(chosen)}x{count}xui64"]
    tool("cute-run", path, *flags, *values, "--out", f"out={out}", env=env)
    return dict(zip((case.name for case in chosen), np.load(out), strict=True))


def save(results, path):
    """Writes a line of JSON that names the cases of each type, and then all their bits."""
    names = json.dumps({element: list(rows) for element, rows in results.items()})
    bits = np.array([row for rows in results.values() for row in rows.values()], "<u8")
    filters = [
        {"id": lzma.FILTER_LZMA2, "preset": 9 | lzma.PRESET_EXTREME, "lc": 1, "lp": 3, "pb": 3}
    ]
    path.write_bytes(lzma.compress(f"{names}\n".encode() + bits.tobytes(), filters=filters))


def load(path=REFERENCE):
    line, _, data = lzma.decompress(path.read_bytes()).partition(b"\n")
    names = json.loads(line)
    rows = iter(np.frombuffer(data, "<u8").reshape(sum(map(len, names.values())), -1))
    return {element: {name: next(rows) for name in names[element]} for element in names}
