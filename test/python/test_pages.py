"""The snippets of the README and of docs/language.md run, and no page has a dead link."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from harness import BIN, DEVICE, ROOT, tool

SNIPPET = re.compile(r"```mlir\n(.*?)```\n(?:```sh\n(.*?)```\n)?(?:```text\n(.*?)```\n)?", re.S)
PAGES = {name: (ROOT / name).read_text() for name in ("README.md", "docs/language.md")}
SNIPPETS = {
    f"{name}:{text.count(chr(10), 0, found.start()) + 1}": found.groups("")
    for name, text in PAGES.items()
    for found in SNIPPET.finditer(text)
}


def test_no_snippet_is_missed():
    assert len(SNIPPETS) == sum(text.count("```mlir") for text in PAGES.values()) > 0


@pytest.mark.parametrize(("source", "commands", "output"), SNIPPETS.values(), ids=SNIPPETS)
def test_snippet(source, commands, output, tmp_path):
    whole = source if "@main" in source else f"cute.func @main() {{{source}}}"
    fails = output.startswith("error: ")
    for command in (commands or "cute-run snippet.mlir").splitlines():
        program, file, *flags = shlex.split(command)
        flags += ["--device", DEVICE] if program.endswith("cute-run") else []
        (tmp_path / file).write_text(whole)
        done = tool(Path(program).name, file, *flags, status=int(fails), cwd=tmp_path)
        assert output in done.stderr if fails else (done.stdout, done.stderr) == (output, "")


def test_generated_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "scripts/pages.py"))["pages"](BIN)
    stale = [name for name, text in pages.items() if (ROOT / "docs" / name).read_text() != text]
    assert not stale, "run: cmake --build build --target reference"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    dead = []
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.name}: {path}#{anchor}")
    assert not dead
