"""cute-lsp-server, over the Language Server Protocol."""

import base64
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

    def type_at(self, marker):
        """The type that hovering shows, without the dialect's name."""
        shown = self.at("hover", marker)["contents"]["value"]
        return re.search(r"Type: `(.*)`", shown)[1].removeprefix("!cute.")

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


def test_the_kernel_library_and_the_examples_are_clean():
    examples = set(ROOT.glob("examples/**/*.mlir")) - set(ROOT.glob("examples/linalg/*"))
    for path in [*KERNELS.rglob("*.mlir"), *examples]:  # linalg needs mlir-opt's dialects
        with Editor(path) as editor:
            assert editor.write(path.read_text()) == [], path


TUTORIAL = dict(
    re.findall(r"(?s)```mlir\n// (\S+)(.*?)```", (ROOT / "docs/tutorial.md").read_text())
)


def test_the_tutorial_is_clean(editor):
    assert len(TUTORIAL) >= 4
    for name, source in TUTORIAL.items():
        assert editor.write(source) == [], name


def test_options():
    for flag in ("--help", "-h"):
        assert "usage: cute-lsp-server" in tool("cute-lsp-server", flag).stdout
    assert "'--port'" in tool("cute-lsp-server", "--port", status=2).stderr


def test_the_example_of_the_manual_is_checked(editor):
    source = re.search(r"(?s)```mlir\n(.*?)```", (ROOT / "docs/editors.md").read_text())[1]
    assert editor.write(source) == []
    (error,) = editor.write(source.replace("(64,1)", "(0,1)").replace("?", "8"))
    assert "stride 0" in error["message"]


def test_a_byte_order_mark_is_skipped(editor):
    assert editor.write("\ufeff" + TYPED) == []
    assert "(8,16)" in editor.type_at("%tiled")
    (error,) = editor.write("\ufeff" + GENERIC)
    assert line_of(error) == 1


# ---- Names

NAMES = """cute.import "one.mlir"
cute.import "two.mlir"
cute.func private @g(%a, %n = 1) {{}}
cute.kernel @k(%a) {{}}
func.func private @typed(i32)
cute.func @f(%x) {{
  {}
}}
"""


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("cute.call @nope(%x)", "there is no function @nope"),
        ("cute.print(1 + @nope(%x))", "there is no function @nope"),
        ("cute.call @g(@nope)", "there is no function @nope"),
        ("cute.if %x { cute.call %x(@nope) }", "there is no function @nope"),
        ("cute.return @nope", "there is no function @nope"),
        ("cute.launch @nope(%x) grid(1) block(1)", "there is no function @nope"),
        ("cute.launch @k(%x) grid(@nope()) block(1)", "there is no function @nope"),
        ("} cute.func @h(%x, %y = @nope) {", "there is no function @nope"),
        ("} func.func @h() { cute.call @nope() return", "there is no function @nope"),
        ("cute.call @hidden()", "@hidden is private"),
        ("cute.call @both()", "@both is ambiguous"),
        ("cute.call @g(%x, %x, %x)", "@g(a, n) takes 2 arguments, but got 3"),
        ("cute.call @g(n = %x)", "parameter 'a' of @g has no argument"),
        ("cute.call @g(%x, m = 2)", "@g(a, n) has no parameter 'm'"),
        ("cute.call @g(a = %x, a = 2)", "parameter 'a' of @g is given twice"),
        ("cute.call @imported(%x, %x)", "@imported(a) takes 1 argument, but got 2"),
        ("cute.call @typed()", "@typed takes 1 argument, but got 0"),
        ("cute.call @typed(a = %x)", "whose parameters have no names"),
        ("cute.call @k(%x)", "a kernel needs cute.launch"),
        ("cute.launch @g(%x) grid(1) block(1)", "@g is not a cute.kernel"),
        ("cute.launch @k() grid(1) block(1)", "parameter 'a' of @k has no argument"),
        ("cute.launch @k(%x) grid(1) block(1) shared(4)", "unexpected shared(...)"),
        ("%r = cute.rank(%x, %x)", "'cute.rank' op takes at most 1 operand, but got 2"),
        ("cute.print(permute(%x))", "'cute.permute' op operand"),
        ("cute.print(rank(of = %x))", "'cute.rank' op has no operand 'of'"),
    ],
)
def test_names_and_arguments_are_checked_in_generic_code(editor, tmp_path, statement, message):
    (tmp_path / "one.mlir").write_text("cute.func @both() {}\ncute.func private @hidden() {}")
    (tmp_path / "two.mlir").write_text("cute.func @both() {}\ncute.func @imported(%a) {}")
    (error,) = editor.write(NAMES.format(statement))
    assert message in error["message"]
    assert line_of(error) == 6
    assert editor.write(NAMES.format("cute.call @g(n = @imported, %x)")) == []


def test_every_misspelt_name_in_a_library_kernel_is_reported():
    path = KERNELS / "lib/attention_wgmma.mlir"
    source = path.read_text().replace("cute.call @pass_turn", "cute.call @pas_turn")
    lines = [i for i, line in enumerate(source.splitlines()) if "@pas_turn" in line]
    with Editor(path) as editor:
        assert [line_of(error) for error in editor.write(source)] == lines
    assert len(lines) > 1


# ---- Imports and places


@pytest.mark.parametrize("rest", ["", "func.func @f() {\n  return\n}", "cute.func @f(%a) {}"])
@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nope", 'cannot find the import "nope.mlir"'),
        ("broken", "broken.mlir:31: "),
        ("above_nope", 'above_nope.mlir:1: cannot find the import "nope.mlir"'),
        ("above_broken", "/broken.mlir:31: "),
        ("cycle", "import cycle"),
    ],
)
def test_a_failed_import_shows_on_its_own_line(editor, tmp_path, name, message, rest):
    (tmp_path / "broken.mlir").write_text("\n" * 30 + "cute.func @g( {")
    for importer, imported in {
        "above_nope": "nope",
        "above_broken": "broken",
        "cycle": "cycle",
    }.items():
        (tmp_path / f"{importer}.mlir").write_text(f'cute.import "{imported}.mlir"')
    imports = [f'cute.import "{each}.mlir"\n' for each in ("add", name, "copy")]
    (error,) = editor.write("".join(imports) + rest)
    assert message in error["message"]
    assert line_of(error) == 1


@pytest.mark.parametrize(
    "place",
    [
        '"{open}":900:1',
        '"{open}":2:900',
        '"{open}":0:0',
        '"other.mlir":900:1',
        '"name"("{open}":900:1)',
        'fused["{open}":900:1, "{open}":901:1]',
        'callsite("{open}":900:1 at "other.mlir":901:1)',
        "unknown",
    ],
)
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('cute.func @main() {\n  cute.assert(false, "wrong") loc(PLACE)\n}', "wrong"),
        ("cute.func @f(%a) {\n  cute.call @nope() loc(PLACE)\n}", "@nope"),
        ("func.func @f() -> i32 {\n  return loc(PLACE)\n}", "has 0 operands"),
        ("cute.func @f() {} loc(PLACE)\ncute.func @f() {}", "redefinition"),
        ('cute.import "nope.mlir" loc(PLACE)', "nope.mlir"),
    ],
)
def test_a_location_may_lie_outside_the_document(editor, tmp_path, source, message, place):
    (error,) = editor.write(source.replace("PLACE", place.format(open=tmp_path / "open.mlir")))
    assert message in error["message"]
    for found in (error, *(note["location"] for note in error.get("relatedInformation", []))):
        assert 0 <= line_of(found) <= source.count("\n")


def test_parts_and_modules_are_checked_each_by_itself(editor):
    part = "cute.func @f(%a) {\n  cute.call @g(%a)\n}\n"
    errors = editor.write(f"{part}cute.func @g(%a) {{}}\n// -----\nmodule {{\n{part}}}")
    assert [line_of(error) for error in errors] == [7]


# ---- Types in generic code

INFERRED = """cute.func private @twice(%agreed, %mixed) {
  %doubled = cute.let(%agreed * 2)
  cute.return %doubled
}
cute.func private @down(%level) {
  cute.if gt(%level, 0) {
    cute.call @down(%level - 1)
  }
}
cute.kernel @kernel(%data, %shape) {
  %thread = cute.thread_idx()
  %fragment = cute.make_fragment(%shape, f16)
  %part = cute.local_tile(%data, %shape, (0, 0))
}
cute.func @f(%open, %typed: !cute.layout<"(?,64):(64,1)">, %tile = (8, 16)) {
  %constant = cute.let((4, 8):(8, 1))
  %tiled = cute.zipped_divide(%typed, %tile)
  %dependent = cute.size(%open)
  %cast = cute.cast %dependent : i32
  %after_cast = cute.convert(%cast, f32)
  %returned = cute.call @twice(3, %open)
  cute.call @twice(3, 1)
  cute.call @down(%open)
  %sum = cute.for %counter = 0 to size(%typed) step 4 carry(%carried = 0) {
    cute.yield %carried + 8
  }
  cute.for %i = 0 to %dependent {
    %inside = cute.size(%tile)
  }
  cute.static_for %round = 0 to 2 {
    %each = cute.let(%round)
  }
  %chosen = cute.if eq(rank(%tile), 2) {
    cute.print(%open)
    cute.yield 1.5
  } else {
    %untaken = cute.let(1)
    cute.yield %untaken
  }
  cute.launch @kernel(%open, %tile) grid(1) block(32)
}
"""


def test_hover_shows_the_types_that_are_known_in_generic_code(editor):
    assert editor.write(INFERRED) == []
    expected = {
        "%constant": 'layout<"(4,8):(8,1)">',
        "%tile)": 'int_tuple<"(8,16)">',
        "%tiled": 'layout<"((8,16),(?,4)):((64,1),(512,16))">',
        "%after_cast": "f32",
        "%agreed": 'int_tuple<"3">',
        "%doubled": 'int_tuple<"6">',
        "%returned": 'int_tuple<"6">',
        "%counter": 'int_tuple<"?{div=4}">',
        "%carried": 'int_tuple<"?{div=8}">',
        "%sum": 'int_tuple<"?{div=8}">',
        "%inside": 'int_tuple<"128">',
        "%chosen": "const<1.5>",
        "%shape": 'int_tuple<"(8,16)">',
        "%thread": 'int_tuple<"?">',
        "%fragment": 'tensor<f16, rmem, align<16>, "(8,16):(1,8)">',
    }
    unknown = ["%open", "%dependent", "%mixed", "%level", "%each", "%untaken", "%data", "%part"]
    expected |= dict.fromkeys(unknown, "any")
    assert {name: editor.type_at(name) for name in expected} == expected


def test_hover_works_around_an_error(editor):
    source = GENERIC.replace("  cute.print", "  %n = cute.size((4, 8))\n  cute.print")
    assert len(editor.write(source)) == 1
    types = [editor.type_at(name) for name in ("%n", "%b", "%r")]
    assert types == ['int_tuple<"32">', 'layout<"4:3">', "any"]


def test_a_huge_tree_of_calls_does_not_hang_the_server(editor):
    calls = "cute.func @f{0}(%a) {{\n  cute.call @f{1}(%a)\n  cute.call @f{1}(%a)\n}}\n"
    tree = "".join(calls.format(i, i + 1) for i in range(90)) + "cute.func @f90(%a) {}"
    assert editor.write("cute.func @first(%n = 3) {}\n" + tree) == []
    assert editor.type_at("%n") == 'int_tuple<"3">'


def test_defaults_reach_a_library_kernel():
    path = KERNELS / "gemm_sm80.mlir"
    with Editor(path) as editor:
        editor.write(path.read_text())
        assert editor.type_at("%stages") == 'int_tuple<"3">'


def test_a_typed_caller_gives_a_kernel_all_its_types(editor):
    source = TUTORIAL["matmul.mlir"]
    editor.write(source)
    assert editor.type_at("%copy").startswith("tiled_copy<")
    assert editor.type_at("%sa") == "any"
    caller = """cute.func @try(%x: !cute.tensor<f16, gmem, align<16>, "(128,128):(128,1)">) {
      cute.call @matmul(%x, %x, %x)
    }"""
    assert editor.write(source + caller) == []
    assert editor.type_at("%sums").startswith("tensor<f32, rmem")
    for name in re.findall(r"(%\w+) = cute", source):
        assert editor.type_at(name + " = cute") != "any", name


def test_inferred_types_stay_out_of_bytecode(editor, tmp_path):
    source = f"module {{\n{INFERRED}}}"
    editor.write(source)
    written = editor.request("mlir/convertToBytecode", uri=editor.document["uri"])["output"]
    (tmp_path / "open.mlirbc").write_bytes(base64.b64decode(written))
    (tmp_path / "open.mlir").write_text(source)
    text, bytecode = (
        tool(
            "cute-opt", tmp_path / name, "--mlir-print-debuginfo", "--mlir-print-local-scope"
        ).stdout
        for name in ("open.mlir", "open.mlirbc")
    )
    assert bytecode == text
    assert editor.type_at("%sum") != "any"
