"""An activation of the user's, as text that changes whenever its code does."""

import contextlib
import hashlib
import os
import re
import stat
from pathlib import Path
from typing import NamedTuple

_IMPORT = re.compile(rb'cute\.import\s*"((?:[^"\\\n]|\\.)*)"')


class Epilogue(NamedTuple):
    """An activation of your own: the name of a cute.func, and the text or the file that has it."""

    name: str
    source: str | os.PathLike[str]

    def text(self) -> str:
        """Operators know their code by this text, so it ends with a digest of what it imports."""
        if isinstance(self.source, str) and "{" in self.source:
            text = self.source
        else:
            path = str(Path(self.source).absolute()).replace("\\", "\\\\").replace('"', '\\"')
            text = f'cute.import "{path}"'
        if "cute.import" not in text:
            return text
        files: dict[tuple[int, int], bytes] = {}
        _read_imports(os.fsencode(text), b"", files)
        return f"{text}\n// {hashlib.sha256(b'//'.join(files.values())).hexdigest()}"


def _read_imports(text: bytes, folder: bytes, files: dict[tuple[int, int], bytes]) -> None:
    """A file that is not beside its importer is the library's, or else for the compile to miss."""
    for name in _IMPORT.findall(text):
        path = os.path.join(folder, re.sub(rb"\\(.)", rb"\1", name))
        with contextlib.suppress(OSError, ValueError):
            status = os.stat(path)
            identity = status.st_dev, status.st_ino
            if stat.S_ISREG(status.st_mode) and identity not in files:
                with open(path, "rb") as file:
                    files[identity] = file.read()
                _read_imports(files[identity], os.path.dirname(path), files)
