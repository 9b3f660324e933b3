"""Each snippet of docs/language.md runs, and prints what the page says."""

import re
import shlex

import pytest
from harness import DEVICE, ROOT, tool

SNIPPET = re.compile(r"```mlir\n(.*?)```\n(?:```sh\n(.*?)```\n)?(?:```text\n(.*?)```\n)?", re.S)
PAGE = (ROOT / "docs/language.md").read_text()
SNIPPETS = {
    f"line{PAGE.count(chr(10), 0, found.start()) + 1}": found.groups("")
    for found in SNIPPET.finditer(PAGE)
}


def test_no_snippet_is_missed():
    assert len(SNIPPETS) == PAGE.count("```mlir") > 0


@pytest.mark.parametrize(("source", "command", "output"), SNIPPETS.values(), ids=SNIPPETS)
def test_snippet(source, command, output, tmp_path):
    program, file, *flags = shlex.split(command or "cute-run snippet.mlir")
    (tmp_path / file).write_text(source if "@main" in source else f"cute.func @main() {{{source}}}")
    fails = output.startswith("error: ")
    done = tool(program, file, "--device", DEVICE, *flags, status=int(fails), cwd=tmp_path)
    if fails:
        assert output in done.stderr
    else:
        assert (done.stdout, done.stderr) == (output, "")
