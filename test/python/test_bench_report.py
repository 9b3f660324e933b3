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
    {"work": "operators, large set, mean", "peer": "cuBLAS", "value": 1.5, "goal": 1},
    {"work": "operators, large set, worst", "peer": "cuBLAS", "value": 0.75, "goal": None},
    {"work": "a compile", "peer": "Triton", "value": 0.5, "goal": 0.9, "is_cost": True},
]


@pytest.fixture
def publish(tmp_path):
    """Publishes figures in a copy of the project. Gives the process and the two pages."""
    shutil.copytree(ROOT / "bench", tmp_path / "bench")
    (tmp_path / "docs").mkdir()
    for page in PAGES:
        shutil.copy(ROOT / page, tmp_path / page)

    def run(figures, failed=()):
        (tmp_path / "figures.jsonl").write_text("\n".join(map(json.dumps, figures)))
        if failed is not None:
            (tmp_path / "run.json").write_text(json.dumps({"machine": "A GPU.", "failed": failed}))
        command = [sys.executable, tmp_path / "bench/all.py", "--skip-runs", "--folder", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done, *((tmp_path / page).read_text() for page in PAGES)

    return run


def test_the_readme_repeats_the_headlines(publish):
    done, readme, page = publish(FIGURES)
    assert done.returncode == 0
    assert "| attention | cuDNN | 0.95 to 1.25 |" in readme
    assert "| operators, large shapes | cuBLAS | mean 1.50, worst 0.75 |" in readme
    assert "| a compile | Triton | 0.500 | 0.9 |" in page
    assert "A GPU." in page
    assert "## Method" in page


def test_a_missed_goal_shows_on_both_pages(publish):
    done, readme, page = publish([FIGURES[0], {**FIGURES[1], "value": 0.85}])
    assert (done.returncode, done.stderr) == (3, "missed: attention long\n")
    assert "**0.85 to 1.25; a goal is missed**" in readme
    assert "**0.850, missed**" in page


@pytest.mark.parametrize(("failed", "words"), [(["rows.py"], "rows.py"), (None, "no finished run")])
def test_a_broken_run_leaves_the_pages_alone(publish, failed, words):
    done, *pages = publish(FIGURES, failed)
    assert done.returncode == 1
    assert words in done.stderr
    assert pages == [(ROOT / page).read_text() for page in PAGES]
