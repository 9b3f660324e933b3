"""Follows the tutorials: saves their files, runs their commands, and compares what they give."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, ROOT

DOCS = ROOT / "docs"
PAGE = (DOCS / "tutorial.md").read_text()
BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", PAGE + (DOCS / "python-tutorial.md").read_text())
FILES = {text.split()[1]: text for language, text in BLOCKS if language not in ("console", "sh")}
BUILD, SET_UP = (text for language, text in BLOCKS if language == "sh")
SESSIONS = [text for language, text in BLOCKS if language == "console"]
NEEDS_TORCH = re.compile(r"call\.py|torch\.py")
COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)")


def shell(command, checkout):
    """Runs a command in a new shell, which finds the project only through the page's set-up."""
    path = [each for each in os.get_exec_path() if not Path(each, "cute-run").exists()]
    return subprocess.run(
        ["bash", "-c", f"set -e\n{SET_UP}set +e\n{command}"],
        cwd=checkout,
        env=os.environ | {"PATH": os.pathsep.join(path), "PYTHONPATH": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """What the page's build leaves, made of the tools under test and of this Python."""
    assert BUILD == "scripts/run\ncmake --build build\n"
    path = tmp_path_factory.mktemp("checkout")
    (path / "build").mkdir()
    for name in ("bin", "python"):
        (path / "build" / name).symlink_to(BIN.parent / name)
    if Path(sys.prefix, "bin/activate").exists() and sys.prefix != sys.base_prefix:
        (path / ".venv").symlink_to(sys.prefix)
    else:
        (path / ".venv/bin").mkdir(parents=True)
        (path / ".venv/bin/activate").write_text(f'PATH="{Path(sys.executable).parent}:$PATH"')
    return path


@pytest.fixture(scope="module")
def folder(checkout):
    path = Path(shell("pwd", checkout).stdout.strip())
    for name, text in FILES.items():
        (path / name).write_text(text)
    assert shell("python3 data.py", checkout).returncode == 0
    return path


@pytest.mark.parametrize(
    "session",
    [
        pytest.param(text, marks=pytest.mark.torch if NEEDS_TORCH.search(text) else ())
        for text in SESSIONS
    ],
    ids=lambda text: " ".join(text.split()[1:3]),
)
def test_commands_give_what_the_page_shows(checkout, folder, session):
    commands = COMMAND.findall(session)
    assert "".join(f"$ {command}\n{output}" for command, output in commands) == session
    for command, output in commands:
        result = shell(command, checkout)
        assert result.stdout.replace(f"{folder}/", "") == output
        assert result.returncode == 0 or "error:" in output
    for picture in re.findall(r"> (\w+\.svg)", session):
        assert (folder / picture).read_text() == (DOCS / "images" / picture).read_text()


def test_every_file_is_run_and_every_picture_is_drawn():
    for name in [*FILES, *re.findall(r"\(images/(.*?)\)", PAGE)]:
        assert any(f" {name}" in session for session in SESSIONS), name


def test_the_table_of_names_holds_only_ops_that_exist():
    records = "".join(path.read_text() for path in (ROOT / "dialect/ops").glob("*.td"))
    ops = set(re.findall(r'Op<"(\w+)"', records))
    rows = PAGE.partition("| Here |")[2].splitlines()
    names = {name for row in rows[2:] for name in re.findall(r"`(\w+)", row.split("|")[3])}
    assert len(names) > 30
    assert names <= ops
