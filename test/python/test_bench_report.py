"""The pages that bench/all.py writes from a run's figures."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/performance.md"]
FIGURES = [
    {"work": "attention short", "peer": "cuDNN", "value": 1.25, "goal": 0.9},
    {"work": "attention long", "peer": "cuDNN", "value": 0.95, "goal": 0.9},
    {"work": "a compile", "peer": "Triton", "value": 0.5, "goal": 0.9, "is_cost": True},
]
OPERATORS = [
    {"work": "operators, large set, mean", "peer": "cuBLAS", "value": 1.5, "goal": 1},
    {"work": "operators, large set, worst", "peer": "cuBLAS", "value": 0.75, "goal": None},
]


@pytest.fixture
def publish(tmp_path):
    """Publishes figures in a copy of the project. Gives the process and the two pages."""
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    (tmp_path / "docs").mkdir()
    for page in PAGES:
        shutil.copy(ROOT / page, tmp_path / page)

    def run(figures, failed=(), name="attention"):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, figures)))
        if failed is not None:
            record = {"machine": "A GPU.", "benchmarks": [name], "failed": failed}
            (tmp_path / "run.json").write_text(json.dumps(record))
        command = [sys.executable, tmp_path / "bench/all.py", "--skip-runs", "--folder", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done, *((tmp_path / page).read_text() for page in PAGES)

    return run


def test_the_readme_repeats_the_headlines(publish):
    publish(OPERATORS, name="gemm_shapes")
    done, readme, page = publish(FIGURES)
    assert done.returncode == 0
    assert "| attention | cuDNN | 0.95 to 1.25 |" in readme
    assert "| operators, large shapes | cuBLAS | mean 1.50, worst 0.75 |" in readme
    assert "| a compile | Triton | 0.500 |  |" in page
    assert "A GPU." in page
    assert "## Method" in page


def test_a_few_rows_have_their_own_headline(publish):
    shapes = {"16384x4096 bfloat16": 0.95, "4096x32768 bfloat16": 0.99, "8x151936": 0.5}
    figures = [
        {"work": f"softmax {shape}", "peer": "a copy", "value": value, "goal": None}
        for shape, value in shapes.items()
    ]
    publish(figures[:2], name="rows")
    _, readme, _ = publish(figures[2:], name="training_rows")
    assert "| softmax | a copy | 0.95 to 0.99 |" in readme
    assert "| softmax of a few long rows | a copy | 0.50 |" in readme


def test_a_missed_goal_is_told_to_the_caller_and_published_as_any_figure(publish):
    done, readme, page = publish([FIGURES[0], {**FIGURES[1], "value": 0.85}])
    assert (done.returncode, done.stderr) == (3, "missed: attention long: 0.850, against 0.9\n")
    assert "| attention | cuDNN | 0.85 to 1.25 |" in readme
    assert "| attention long | cuDNN | 0.850 |" in page
    assert "goal" not in (readme + page).lower()


def test_the_sections_of_other_benchmarks_stay_as_they_are(publish):
    _, _, page = publish(FIGURES, name="new")
    before = (ROOT / PAGES[1]).read_text().partition("<!-- to here")[0]
    assert page.startswith(f"{before}## Figures: new\n\nA GPU.")


@pytest.mark.parametrize(("failed", "words"), [(["rows.py"], "rows.py"), (None, "no finished run")])
def test_a_broken_run_leaves_the_pages_alone(publish, failed, words):
    done, *pages = publish(FIGURES, failed)
    assert done.returncode == 1
    assert words in done.stderr
    assert pages == [(ROOT / page).read_text() for page in PAGES]
