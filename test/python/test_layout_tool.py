"""cute-layout as a user runs it: its pictures, its refusals and its exit statuses."""

import re
import shlex
import subprocess
from xml.etree import ElementTree

import pytest
from harness import BIN, ROOT

SVG = "{http://www.w3.org/2000/svg}"


def cute_layout(*arguments, text=""):
    command = [BIN / "cute-layout", *arguments]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def cells(svg):
    """The fill and the lines of text of each cell, row by row."""
    found = []
    for element in ElementTree.fromstring(svg):
        if element.tag == f"{SVG}rect" and "stroke" in element.attrib:
            found.append((element.get("fill"), []))
        elif found and element.tag == f"{SVG}text" and "fill" not in element.attrib:
            found[-1][1].append(element.text)
    return found


def test_svg_colours_each_element_by_its_thread():
    drawn = cells(cute_layout("--svg", "--tv", "(8,8)", "((4,8),2):((16,1),8)").stdout)
    assert len(drawn) == 64
    colours = {}
    for index, (fill, lines) in enumerate(drawn):
        row, column = divmod(index, 8)
        thread = 4 * row + column // 2
        assert lines == [f"T{thread}", f"V{column % 2}"]
        assert colours.setdefault(thread, fill) == fill
    assert len({colours[thread] for thread in range(8)}) == 8


def test_svg_escapes_its_title():
    layout = "S<1,0,1> o 0 o 4:1"
    svg = cute_layout("--svg", layout).stdout
    assert layout in [element.text for element in ElementTree.fromstring(svg)]
    assert [lines for _, lines in cells(svg)] == [["0"], ["1"], ["3"], ["2"]]


def test_input_may_have_a_byte_order_mark_and_crlf():
    assert cute_layout("-", text="\ufeffsize(\r\n(2,3):(1,2))\r\n").stdout == "6\n"


def test_a_shape_has_a_size():
    assert cute_layout("size((2,65536,(65536,1)))").stdout == f"{2**33}\n"


def test_every_listed_function_refuses_wrong_arguments():
    names = re.findall(r"(?m)^  (\w+)\(", cute_layout("--help").stdout)
    assert len(names) > 30
    for name in names:
        for arguments in ["S<1,0,1>, [_]", "4:1, 4:1, 4:1, _, none"]:
            result = cute_layout(f"{name}({arguments})")
            assert (result.returncode, result.stdout) == (1, ""), (name, arguments)
            assert name in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["size(composition((4,8):(1,10), 4:3))"], ":1:6: cannot compose (4,8):(1,10) with 4:3"),
        (["4:1", "size(\n  grow(4:1))"], "expression 2:2:3: unknown function 'grow'"),
        (["(4,8):(1,4) 7"], "expected the end"),
        (["size(4:1"], "expected ')'"),
        ([""], "expected an integer"),
        (["flatten(" * 1000 + "4:1" + ")" * 1000], "nested deeper than the limit, 64"),
        (["composition(4:1, 0)"], "extent 0"),
        (["size(4:1, )(2)"], ":1:12: expected the end"),
        (["size(4:1) +\n * 2"], ":2:2: expected an expression, but found '*'"),
        (["size(%literal)"], ":1:6: expected a literal, a call or an operator"),
        (["4:1) + (2"], ":1:4: this bracket closes nothing"),
        (["print(4:1)"], "unknown function 'print'"),
        (["size()"], "'cute.size' op operand 'input' is missing"),
        (["size"], "is no tuple, layout"),
        (["--table", "(4,?):(1,4)"], "not static"),
        (["--table", "(4,8)"], "no layout"),
        (["--svg", "(4096,4096):(1,4096)"], "16777216 points"),
        (["--tv", "(2,2)", "(4,2):(1,4)"], "value 1 of thread 0 is at 4, outside the tile (2,2)"),
        (["--tv", "(2,2)", "2:-1"], "outside the tile"),
        (["--tv", "(0,2)", "2:1"], "positive"),
        (["--tv", "4:1", "4:1"], "takes a shape"),
    ],
)
def test_bad_input_gives_one_message_and_no_output(arguments, message):
    result = cute_layout(*arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "arguments", [[], ["--draw", "4:1"], ["--svg", "--table", "4:1"], ["--tv"]]
)
def test_bad_usage(arguments):
    result = cute_layout(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert "usage:" in result.stderr


def test_the_manual_shows_real_output():
    manual = ROOT / "docs" / "layouts.md"
    sessions = re.findall(r"(?ms)^\$ cute-layout (.*?)\n(.*?)(?=^\$|^```)", manual.read_text())
    assert len(sessions) >= 4
    for command, output in sessions:
        result = cute_layout(*shlex.split(command))
        assert result.stdout + result.stderr == output
    refused = re.findall(r"(?m)^\| `([a-z_]+[(<].*:.*\))` \| [^|]* \|$", manual.read_text())
    assert len(refused) >= 7
    for expression in refused:
        assert "cannot" in cute_layout(expression).stderr, expression
