"""Figures as the tables and the chart of docs/performance.md, and as the README's headlines."""

import re
from html import escape
from pathlib import Path

from figures import Figure

BEGIN, END = "<!-- bench/all.py writes from here -->", "<!-- to here -->"
LEFT, SCALE, ROW, LONGEST = 480, 220, 18, 1.5
# A row of the README, and how the works of its figures start.
HEADLINES = {
    "copy and add": "copy|add",
    "transpose and RMSNorm": "transpose|rmsnorm",
    "softmax": "softmax",
    "`gemm_sm90`, large shapes, in bursts": "gemm_sm90.*burst",
    "the same, sustained": "gemm_sm90.*sustained",
    "`gemm_sm80`, which has no `wgmma`": "gemm_sm80.*burst",
    "operators, large shapes": "operators, large",
    "operators, awkward shapes": "operators, awkward",
    "operators, skinny and unaligned shapes": "operators, other",
    "operators, random shapes": "operators, random",
    "operators, FP8": "FP8",
    "attention": "attention",
}


def table(figures: list[Figure], goal: str) -> str:
    rows = [f"| Work | Against | Measured | Goal, {goal} | Detail |", "|---|---|---|---|---|"]
    for figure in figures:
        value = f"{figure.value:.3f}" if figure.value < 10 else f"{figure.value:.1f}"
        value = value if figure.met else f"**{value}, missed**"
        wanted = "" if figure.goal is None else f"{figure.goal:g}"
        rows.append(f"| {figure.work} | {figure.peer} | {value} | {wanted} | {figure.detail} |")
    return "\n".join(rows)


def bar(figure: Figure, top: int) -> str:
    length = SCALE * min(figure.value, LONGEST)
    label = escape(f"{figure.work}, against {figure.peer}")
    colour = "#3b7dd8" if figure.met else "#d8653b"
    return (
        f'<text x="{LEFT - 8}" y="{top + 11}" text-anchor="end">{label}</text>'
        f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="13" fill="{colour}"/>'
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
    """The mean and the worst of a set, or else the range."""
    if figures[0].work.endswith(", mean"):
        text = ", ".join(f"{f.work.rpartition(' ')[2]} {f.value:.2f}" for f in figures)
    else:
        values = sorted(figure.value for figure in figures)
        text = f"{values[0]:.2f} to {values[-1]:.2f}"
    return text if all(figure.met for figure in figures) else f"**{text}; a goal is missed**"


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


def write(root: Path, machine: str, figures: list[Figure]) -> None:
    speeds = [figure for figure in figures if not figure.is_cost]
    costs = [figure for figure in figures if figure.is_cost]
    (root / "docs/performance.svg").write_text(chart(speeds))
    parts = [
        machine,
        "![The speed of each kernel against its peer](performance.svg)",
        "## Speed of the kernels\n\nThe peer's time over ours: more is better.",
        table(speeds, "at least"),
        "## Costs\n\nOurs over the peer's, or in the unit given: less is better.",
        table(costs, "at most"),
    ]
    replace_marked(root / "docs/performance.md", parts)
    replace_marked(root / "README.md", [headlines(speeds)])
