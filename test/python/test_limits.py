"""Input past a limit of docs/limits.md is refused, before it has taken much memory."""

import subprocess
import sys

import pytest
from harness import BIN, in_kernel, tool

# A child's peak memory starts at its parent's size, so a small process stands in between.
PEAK = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)"""


def refusal(run, source, *arguments):
    """The message, from a process that has stayed under 500 MB."""
    command = [BIN / "cute-run", run.path(source), "--device=cpu", *arguments]
    measured = [sys.executable, "-S", "-c", PEAK, *command]
    done = subprocess.run(measured, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr[:500]
    # A sanitizer takes several times the memory.
    if b"san_init" not in (BIN / "cute-run").read_bytes():
        assert int(done.stdout) * 1024 < 500e6
    return done.stderr


def repeated(body, count):
    return in_kernel(
        "%x",
        f"""%f = cute.make_fragment(4096, f32)
        %tile = cute.make_fragment((1, 32, 32), f32)
        cute.static_for %i = 0 to {count} {{ {body} }}""",
    )


@pytest.mark.parametrize(
    "body",
    [
        "%g = cute.let(%f * %f)",
        "cute.fill(%x, %i)",
        "cute.copy(%x, %f)",
        "%sum = cute.reduce(%f, add)",
        "cute.gemm(make_mma_atom(fma, f32), %tile, %tile, %tile)",
    ],
)
def test_the_elements_of_ops_count(run, body):
    message = refusal(run, repeated(body, 100), "--arg=4096xf32")
    assert "unroll to more elements than the limit, 400000" in message


def test_a_loop_that_is_specialized_again_counts_its_elements_once(run):
    # Each loop is written twice, since its counter starts as a constant.
    body = """%f = cute.make_fragment(4096, f32)
      %a = cute.for %i = 0 to %n carry(%p = 0) {
        %b = cute.for %j = 0 to %n carry(%q = 0) {
          cute.static_for %k = 0 to 60 { cute.fill(%f, 1) }
          cute.yield %q + 1
        }
        cute.yield %p + 1
      }"""
    tool("cute-opt", run.path(in_kernel("%n", body)), "--cute-specialize=args=?")


@pytest.mark.parametrize(
    ("first", "step"),
    [("()", "append(%s, %n)"), ("0", "size(zipped_divide((64 + %i * 4, 32):(32, 1), (4, 8)))")],
)
def test_the_memory_of_compile_time_values_counts(run, first, step):
    source = f"""cute.func @main(%n) {{
      %last = cute.static_for %i = 0 to 100000 carry(%s = {first}) {{ cute.yield {step} }}
    }}"""
    assert "more memory than the limit, 384 MiB" in refusal(run, source, "--arg=3")


def test_inlining_counts(run):
    doubling = "".join(
        f"""func.func private @f{i + 1}() {{
          func.call @f{i}() : () -> ()
          func.call @f{i}() : () -> ()
          return
        }}"""
        for i in range(40)
    )
    source = f"""func.func private @f0() {{ gpu.printf "." return }} {doubling}
      {in_kernel("%n", "func.call @f40() : () -> ()")}"""
    limit = "adds more instructions than the limit, 2000000"
    assert limit in refusal(run, source, "--arg=1")
    assert limit in run.compile(source, "--target=sm_90a", n="?", status=1).stderr


def attribute(text):
    return f"module attributes {{test.deep = {text}}} {{}}"


DEEP = 10000
TOO_DEEP = {
    "array": attribute("[" * DEEP + "]" * DEEP),
    "dictionary": attribute("{a = " * DEEP + "1" + "}" * DEEP),
    "type": attribute("tuple<" * DEEP + ">" * DEEP),
    "arrows": attribute("tuple<() -> " * DEEP + "i1" + ">" * DEEP),
    "signs": attribute("affine_map<(d) -> (" + "-" * DEEP + "d)>"),
    "regions": "module {" * DEEP + "}" * DEEP,
    "aliases": "#a0 = 1\n" + "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(DEEP)),
}


@pytest.mark.parametrize("kind", TOO_DEEP)
def test_deep_text_is_refused(run, tmp_path, kind):
    limit = "nests deeper than the limit, 2048 levels"
    assert limit in refusal(run, TOO_DEEP[kind])
    assert limit in tool("cute-opt", run.path(TOO_DEEP[kind]), status=1).stderr
    (tmp_path / "source.mlir").rename(tmp_path / "deep.mlir")
    assert limit in refusal(run, 'cute.import "deep.mlir"\ncute.func @main() {}')


def test_brackets_in_strings_and_comments_are_no_levels(run):
    brackets = "[" * DEEP
    nested = "[" * 2000 + f'"\\"{brackets}"' + "]" * 2000
    tool("cute-opt", run.path(f"// {brackets}\n{attribute(nested)}"))
