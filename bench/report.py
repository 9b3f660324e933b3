"""Figures as the tables and the chart of docs/performance.md, and as the README's headlines."""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

from figures import Figure

BEGIN, END = "<!-- bench/all.py writes from here -->", "<!-- to here -->"
LEFT, SCALE, ROW, LONGEST = 480, 220, 18, 1.5
# A row of the README, and how the works of its figures start.
HEADLINES = {
    "copy and add": "copy|add",
    "transpose and RMSNorm": "transpose|rmsnorm",
    "softmax": r"softmax (?!4099)\d{3,}x",  # unaligned rows have another peer
    "softmax of a few long rows": r"softmax \d{1,2}x",
    "norms, softmax and cross-entropy, rows of 128 to 262,144": "rows of (?!.*backward)",
    "the same, backward": "rows of .*backward",
    "the same, backward, at six lengths": "six lengths",
    "`gemm_sm90`, large shapes, in bursts": "gemm_sm90.*burst",
    "the same, sustained": "gemm_sm90.*sustained",
    "`gemm_sm80`, which has no `wgmma`": "gemm_sm80.*burst",
    "operators, large shapes": "operators, large",
    "operators, the layers of public models": "operators, layers",
    "operators, awkward shapes": "operators, awkward",
    "operators, skinny and unaligned shapes": "operators, other",
    "operators, random shapes": "operators, random",
    "operators, FP8": "FP8",
    "attention": "attention (?!backward)",
    "attention, decoding": "decoding",
    "attention, backward": "attention backward, S",
    "a Llama's training step, both sides compiled": r"Llama, training step of \w+$",
    "the same, if the peer needs no mask": "Llama, training step .*no mask$",
    "its next token, for batches of 1 and 32": r"Llama, one token .*\d$",
}


@dataclass(frozen=True)
class Results:
    """What one benchmark gave."""

    machine: str
    figures: list[Figure]


def table(figures: list[Figure], heading: str) -> str:
    rows = [f"| Work | Against | {heading} | Detail |", "|---|---|---|---|"]
    for figure in figures:
        value = f"{figure.value:.3f}" if figure.value < 10 else f"{figure.value:.1f}"
        rows.append(f"| {figure.work} | {figure.peer} | {value} | {figure.detail} |")
    return "\n".join(rows)


def section(benchmark: str, results: Results) -> str:
    parts = [f"## Figures: {benchmark}", results.machine]
    for heading in "Speed", "Cost":
        if figures := [f for f in results.figures if f.is_cost == (heading == "Cost")]:
            parts.append(table(figures, heading))
    return "\n\n".join(parts)


def published(page: Path) -> dict[str, Results]:
    """The page's sections, read back, so that running one benchmark keeps those of the others."""
    found: dict[str, Results] = {}
    for text in page.read_text().split(END)[0].split("\n## Figures: ")[1:]:
        benchmark, machine, *tables = text.strip().split("\n\n")
        found[benchmark] = Results(machine, [])
        for heading, _, *rows in map(str.splitlines, tables):
            for row in rows:
                work, peer, value, detail = (cell.strip() for cell in row.split("|")[1:-1])
                figure = Figure(work, peer, float(value), None, detail, "| Cost |" in heading)
                found[benchmark].figures.append(figure)
    return found


def bar(figure: Figure, top: int) -> str:
    length = SCALE * min(figure.value, LONGEST)
    label = escape(f"{figure.work}, against {figure.peer}")
    return (
        f'<text x="{LEFT - 8}" y="{top + 11}" text-anchor="end">{label}</text>'
        f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="13" fill="#3b7dd8"/>'
        f'<text x="{LEFT + max(length, SCALE) + 6:.0f}" y="{top + 11}">{figure.value:.2f}</text>'
    )


def chart(speeds: list[Figure]) -> str:
    """A bar for each speed, beside a line for the peer. A bar ends at LONGEST."""
    width, height, peer = LEFT + int(SCALE * LONGEST) + 50, ROW * len(speeds) + 36, LEFT + SCALE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            ' font-family="sans-serif" font-size="11">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{peer}" y="14" text-anchor="middle">as fast as the peer</text>',
            *(bar(figure, 26 + ROW * i) for i, figure in enumerate(speeds)),
            f'<line x1="{peer}" x2="{peer}" y1="20" y2="{height - 6}" stroke="black"/>',
            "</svg>\n",
        ]
    )


def summary(figures: list[Figure]) -> str:
    """The mean and the worst of a set, or else the range, which may be one number."""
    if figures[0].work.endswith(", mean"):
        return ", ".join(f"{f.work.rpartition(' ')[2]} {f.value:.2f}" for f in figures)
    values = [figure.value for figure in figures]
    return " to ".join(dict.fromkeys(f"{end(values):.2f}" for end in (min, max)))


def headlines(speeds: list[Figure]) -> str:
    rows = ["| Work | Against | Speed |", "|---|---|---|"]
    for title, start in HEADLINES.items():
        if found := [figure for figure in speeds if re.match(start, figure.work)]:
            peers = ", ".join(dict.fromkeys(figure.peer for figure in found))
            rows.append(f"| {title} | {peers} | {summary(found)} |")
    return "\n".join(rows)


def replace_marked(page: Path, parts: list[str]) -> None:
    before, rest = page.read_text().split(BEGIN)
    page.write_text(before + "\n\n".join([BEGIN, *parts, END]) + rest.split(END)[1])


def write(root: Path, measured: dict[str, Results]) -> None:
    page = root / "docs/performance.md"
    results = published(page) | measured
    speeds = [figure for each in results.values() for figure in each.figures if not figure.is_cost]
    page.with_suffix(".svg").write_text(chart(speeds))
    picture = "![The speed of each kernel against its peer](performance.svg)"
    replace_marked(page, [picture, *(section(*each) for each in results.items())])
    replace_marked(root / "README.md", [headlines(speeds)])
