"""cute-lsp-server, over the Language Server Protocol."""

import json
import re
import subprocess

import pytest
from harness import BIN, KERNELS, ROOT, tool


class Editor:
    """One open document, in a server of its own."""

    def __init__(self, path, *flags):
        self.document = {"uri": path.as_uri()}
        self.version = 0
        self.server = subprocess.Popen(
            [BIN / "cute-lsp-server", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.request("initialize", processId=None, rootUri=None, capabilities={})

    def exchange(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()
        header = self.server.stdout.readline() + self.server.stdout.readline()
        length = int(re.fullmatch(rb"Content-Length: (\d+)\r\n\r\n", header)[1])
        return json.loads(self.server.stdout.read(length))

    def request(self, method, **params):
        return self.exchange({"id": 1, "method": method, "params": params})["result"]

    def write(self, text):
        """Opens or changes the document, and returns its diagnostics."""
        self.text = text
        self.version += 1
        document = {**self.document, "version": self.version, "languageId": "mlir", "text": text}
        method = "textDocument/didOpen" if self.version == 1 else "textDocument/didChange"
        params = {"textDocument": document, "contentChanges": [{"text": text}]}
        return self.exchange({"method": method, "params": params})["params"]["diagnostics"]

    def at(self, method, marker):
        """Asks about the place just inside the last occurrence of `marker`."""
        lines = self.text[: self.text.rindex(marker) + 1].split("\n")
        position = {"line": len(lines) - 1, "character": len(lines[-1])}
        return self.request(f"textDocument/{method}", textDocument=self.document, position=position)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        if failure[0]:
            self.server.kill()
        else:
            self.request("shutdown")
        body = b'{"jsonrpc":"2.0","method":"exit"}'
        self.server.communicate(b"Content-Length: %d\r\n\r\n%s" % (len(body), body), timeout=60)
        assert failure[0] or self.server.returncode == 0


@pytest.fixture
def editor(tmp_path):
    with Editor(tmp_path / "open.mlir") as opened:
        yield opened


def line_of(found):
    return found["range"]["start"]["line"]


TYPED = """func.func @f(%a: !cute.layout<"(?,64):(64,1)">) {
  %tiled = cute.zipped_divide(%a, (8, 16))
  cute.print(%tiled)
  return
}
"""

GENERIC = """cute.func private @compose(%a, %b) {
  %r = cute.composition(%a, %b)
  cute.return %r
}
cute.func @main() {
  cute.print(@compose("(4,8):(1,10)", "4:3"))
}
"""


def test_a_syntax_error_comes_and_goes(editor):
    (error,) = editor.write(TYPED.replace("cute.print(%tiled)", "cute.print(%tield)"))
    assert (line_of(error), error["severity"]) == (2, 1)
    assert editor.write(TYPED) == []


def test_hover_shows_the_inferred_type(editor):
    editor.write(TYPED)
    assert "((8,16),(?,4)):((64,1),(512,16))" in editor.at("hover", "%tiled")["contents"]["value"]


def test_generic_code_is_specialized_and_stays_navigable(editor):
    (error,) = editor.write(GENERIC)
    assert line_of(error) == 1
    assert "cannot compose (4,8):(1,10) with 4:3" in error["message"]
    assert [line_of(note["location"]) for note in error["relatedInformation"]] == [5]
    assert [line_of(place) for place in editor.at("definition", "%r")] == [1]
    assert editor.write(GENERIC.replace("4:3", "4:2")) == []


def test_an_entry_is_specialized_once_its_parameters_have_types(editor):
    source = 'cute.func @f(%a{}, %n = 3) {{\n  cute.assert(eq(rank(%a), %n), "rank")\n}}'
    assert editor.write(source.format("")) == []
    (error,) = editor.write(source.format(': !cute.layout<"(?,4):(4,1)">'))
    assert line_of(error) == 1


def test_an_invalid_function_is_reported_once(editor):
    (error,) = editor.write("func.func @f() -> i32 {\n  return\n}\n" + GENERIC)
    assert line_of(error) == 1


def test_an_error_in_an_import_shows_at_the_call(editor, tmp_path):
    """The import is the longer file, so the document has no line of the error's number."""
    (tmp_path / "long.mlir").write_text("\n" * 20 + GENERIC.replace(" private", ""))
    (error,) = editor.write("""cute.import "long.mlir"
cute.func @main() {
  %r = cute.call @compose("(4,8):(1,10)", "4:3")
}""")
    assert "long.mlir:22: 'cute.composition' op cannot compose" in error["message"]
    assert line_of(error) == 2


def test_imports_are_searched_in_the_given_folders(editor, tmp_path):
    source = '\ncute.import "mine.mlir"\ncute.func @f(%a) {}'
    (error,) = editor.write(source)
    assert line_of(error) == 1
    assert "mine.mlir" in error["message"]
    (tmp_path / "more").mkdir()
    (tmp_path / "more/mine.mlir").write_text("cute.func @g() {}")
    with Editor(tmp_path / "open.mlir", "--stdio", "-I", tmp_path / "more") as other:
        assert other.write(source) == []


def test_completion_offers_the_ops(editor):
    editor.write("cute.func @main() {\n  %a = cute.\n}")
    assert "composition" in {item["label"] for item in editor.at("completion", ".")["items"]}


def test_completion_is_safe_anywhere(editor):
    editor.write(GENERIC)
    for line, text in enumerate(GENERIC.splitlines()):
        for character in range(len(text) + 1):
            position = {"line": line, "character": character}
            editor.request(
                "textDocument/completion", textDocument=editor.document, position=position
            )
    assert "%r" in {
        "%" + item["label"].lstrip("%") for item in editor.at("completion", "%r")["items"]
    }


def test_the_kernel_library_is_clean():
    for path in KERNELS.rglob("*.mlir"):
        with Editor(path) as editor:
            assert editor.write(path.read_text()) == [], path


def test_options():
    assert "usage: cute-lsp-server" in tool("cute-lsp-server", "--help").stdout
    assert "'--port'" in tool("cute-lsp-server", "--port", status=2).stderr


def test_the_example_of_the_manual_is_checked(editor):
    source = re.search(r"(?s)```mlir\n(.*?)```", (ROOT / "docs/editors.md").read_text())[1]
    assert editor.write(source) == []
    (error,) = editor.write(source.replace("(64,1)", "(0,1)").replace("?", "8"))
    assert "stride 0" in error["message"]
