"""What holds for the kernel library as a whole."""

import re
import subprocess
from collections import Counter

import numpy as np
import pytest
from harness import BIN, KERNELS, poisoned


def test_any_files_of_the_library_can_be_imported_together():
    sources = [path.read_text() for path in (KERNELS / "lib").rglob("*.mlir")]
    names = Counter(re.findall(r"(?m)^cute\.(?:func|kernel) @(\w+)", "\n".join(sources)))
    assert len(names) > 50
    assert [name for name, count in names.items() if count > 1] == []


def test_the_tools_find_a_kernel_from_any_folder(tmp_path):
    command = [BIN / "cute-compile", "copy.mlir", "--arg", "8xf32", "--arg", "8xf32"]
    assert b".entry" in subprocess.run(command, cwd=tmp_path, capture_output=True).stdout


@pytest.mark.parametrize("columns", [5, 200, 3000])
@pytest.mark.parametrize(("threads", "thread_bytes"), [(96, 16), (7, 48), (320, 80)])
def test_blocks_of_any_size_add(run, rng, columns, threads, thread_bytes):
    a, b = rng.random((2, 9, columns + 4), np.float32)[:, :, :columns]
    c = poisoned(a.shape, a.dtype)
    result = run("add.mlir", "--check", a=a, b=b, c=c, threads=threads, thread_bytes=thread_bytes)
    np.testing.assert_array_equal(result["c"], a + b)


@pytest.mark.parametrize("kernel", ["copy.mlir", "softmax.mlir"])
@pytest.mark.parametrize("constant", ["threads=0", "threads=1.5", "thread_bytes=-4"])
def test_a_bad_constant_is_named(kernel, constant):
    command = [BIN / "cute-compile", kernel, "--arg", "8xf32", "--arg", "8xf32", "--arg", constant]
    message = subprocess.run(command, capture_output=True, text=True).stderr
    assert f"'{constant.split('=')[0]}' must be a positive integer" in message


def test_a_tile_load_keeps_all_bits_of_f32(run, rng):
    source = f"""
    cute.import "{KERNELS}/lib/tma_mainloop.mlir"
    cute.func @copy(%x, %y) {{
      cute.launch @kernel(@make_tile_load(%x, 8, 32, 2, 1), %y) grid(1) block(1)
    }}
    cute.kernel @kernel(%load, %y) {{
      %s = cute.alloc_smem_tensor(f32, %load[layout])
      %pipe = cute.call @make_pipeline(2, 1)
      cute.call @publish_barriers()
      cute.tma_load(%load[atom], (0, 0), %s[_, _, 0],
                    @acquire(%pipe, @first_stage(), %load[atom][bytes]))
      cute.call @wait(%pipe, @first_stage())
      cute.copy(%s[_, _, 0], %y)
    }}
    """
    x = rng.standard_normal((8, 32)).astype(np.float32)
    np.testing.assert_array_equal(run(source, x=x, y=poisoned(x.shape, x.dtype))["y"], x)
