"""Runs kernels through the tools, on NumPy arrays.

    def test_add(run, rng):
        a, b = rng.random((2, 3, 5), np.float32)
        result = run("add.mlir", a=a, b=b[::-1], c=poisoned(a.shape, a.dtype))
        np.testing.assert_array_equal(result["c"], a + b[::-1])

A view reaches the kernel with its own strides and its offset in its base. An array that is given
twice is one buffer. CUTE_DEVICE picks the device, and CUTE_BIN the folder of the tools.
"""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("CUTE_BIN", ROOT / "build/bin")).resolve()
KERNELS = BIN.parent / "share/cute-mlir/kernels"
DEVICE = os.environ.get("CUTE_DEVICE", "cpu")

# The types of ml_dtypes, which .npy files carry as their bits.
RAW_TYPES = {
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8e4m3",
    "float8_e5m2": "f8e5m2",
    "float8_e8m0fnu": "f8e8m0",
    "float4_e2m1fn": "f4e2m1",
    "int4": "i4",
    "uint4": "u4",
}


def poisoned(shape, dtype):
    """An output with all bits set: NaN in floats, and -1 in integers."""
    dtype = np.dtype(dtype)
    if dtype == np.bool_:
        return np.ones(shape, dtype)
    fill = 0x0F if dtype.name in ("float4_e2m1fn", "int4", "uint4") else -1
    return np.full(shape, fill, f"i{dtype.itemsize}").view(dtype)


def in_kernel(parameters, body, threads=1, blocks=1):
    """A source whose @main launches `body` with its own parameters."""
    return f"""
    cute.kernel @kernel({parameters}) {{
      {body}
    }}
    cute.func @main({parameters}) {{
      cute.launch @kernel({parameters}) grid({blocks}) block({threads})
    }}"""


@dataclass
class Tensor:
    """An array with more options of a VALUE, such as ":dynamic" or ":align=4"."""

    array: np.ndarray
    options: str


def tool(name, *arguments, status=0, env=None, **keywords):
    """Runs a tool and checks its exit status. `env` adds to the environment."""
    command = [str(BIN / name), *map(str, arguments)]
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        check=False,
        env={**os.environ, **(env or {})},
        **keywords,
    )
    assert result.returncode == status, f"{' '.join(command)}\n{result.stderr}"
    return result


@dataclass
class Result:
    """What a run printed, and its tensors afterwards, by name."""

    stdout: str
    stderr: str
    arrays: dict

    def __getitem__(self, name):
        return self.arrays[name]


def view_options(array):
    options = f":type={RAW_TYPES[array.dtype.name]}" if array.dtype.name in RAW_TYPES else ""
    if array.size and not array.flags.c_contiguous:
        options += f":strides=({','.join(str(s // array.itemsize) for s in array.strides)})"
    if array.size and isinstance(array.base, np.ndarray):
        offset = (array.ctypes.data - array.base.ctypes.data) // array.itemsize
        options += f":offset={offset}" if offset else ""
    return options


class Runner:
    """The `run` fixture. A source is a path, a name in the kernel library, or text."""

    def __init__(self, folder):
        self.folder = folder

    def path(self, source):
        if isinstance(source, Path):
            return source
        if source.endswith(".mlir"):
            return KERNELS / source
        path = self.folder / "source.mlir"
        path.write_text(source)
        return path

    def __call__(self, source, /, *flags, status=0, env=None, **arguments):
        """Runs cute-run with the flags, and an --arg for each keyword."""
        words, outputs, names = [], {}, {}
        for name, value in arguments.items():
            array = value.array if isinstance(value, Tensor) else value
            if not isinstance(array, np.ndarray):
                spelled = str(value).lower() if value is None or isinstance(value, bool) else value
                words += ["--arg", f"{name}={spelled}"]
                continue
            if id(array) in names:
                words += ["--arg", f"{name}=%{names[id(array)]}"]
            else:
                names[id(array)] = name
                options = value.options if isinstance(value, Tensor) else ""
                words += [
                    "--arg",
                    f"{name}=@{self.save(name, array)}{view_options(array)}{options}",
                ]
            outputs[name] = (self.folder / f"{name}.out.npy", array.dtype)
            words += ["--out", f"{name}={outputs[name][0]}"]
        done = tool(
            "cute-run",
            self.path(source),
            "--device",
            DEVICE,
            *words,
            *flags,
            status=status,
            env=env,
        )
        arrays = {} if status else {name: self.load(*output) for name, output in outputs.items()}
        return Result(done.stdout, done.stderr, arrays)

    def fails(self, source, /, *flags, **arguments):
        """Expects exit status 1, and returns the message."""
        return self(source, *flags, status=1, **arguments).stderr

    def compile(self, source, /, *flags, status=0, **arguments):
        """Runs cute-compile, with a VALUE for each keyword. Its stdout is PTX by default."""
        words = [word for item in arguments.items() for word in ("--arg", "{}={}".format(*item))]
        return tool("cute-compile", self.path(source), *words, *flags, status=status)

    def save(self, name, array):
        path = self.folder / f"{name}.npy"
        dense = np.array(array, order="C")
        np.save(path, dense.view(f"V{array.itemsize}") if array.dtype.name in RAW_TYPES else dense)
        return path

    @staticmethod
    def load(path, dtype):
        array = np.load(path)
        if dtype.name == "int4":
            return array.astype(dtype)
        return array.view(dtype) if dtype.name in RAW_TYPES else array
