"""Follows docs/tutorial.md: saves its files, runs its commands, and compares what they give."""

import importlib.util
import os
import re
import shlex
import subprocess
import sys

import pytest
from harness import BIN, ROOT

DOCS = ROOT / "docs"
PAGE = (DOCS / "tutorial.md").read_text()
BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", PAGE)
FILES = {text.split()[1]: text for language, text in BLOCKS if language != "console"}
SESSIONS = [text for language, text in BLOCKS if language == "console"]
COMMAND = re.compile(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)")


def shell(command, folder):
    environment = {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "PYTHONPATH": f"{BIN.parent / 'python'}:{os.environ.get('PYTHONPATH', '')}",
    }
    return subprocess.run(
        re.sub("^python3", shlex.quote(sys.executable), command),
        shell=True,
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("tutorial")
    for name, text in FILES.items():
        (path / name).write_text(text)
    assert shell("python3 data.py", path).returncode == 0
    return path


@pytest.mark.parametrize("session", SESSIONS, ids=lambda text: " ".join(text.split()[1:3]))
def test_commands_give_what_the_page_shows(folder, session):
    if "call.py" in session and not importlib.util.find_spec("torch"):
        pytest.skip("needs torch")
    commands = COMMAND.findall(session)
    assert "".join(f"$ {command}\n{output}" for command, output in commands) == session
    for command, output in commands:
        result = shell(command, folder)
        assert result.stdout == output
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
