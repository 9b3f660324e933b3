"""What programs ask about the target that they are compiled for."""

import enum
import functools
from types import SimpleNamespace
from typing import NamedTuple

from ...tracing import apply


@functools.total_ordering
class _Arch(enum.Enum):
    """Ordered by number, and then as no suffix, `a`, `f`."""

    @property
    def major(self) -> int:
        return int(self.value[0])

    @property
    def minor(self) -> int:
        return int(self.value[1])

    @property
    def suffix(self) -> str:
        return str(self.value[2])

    def __lt__(self, other: "_Arch") -> bool:
        return bool(self.value < other.value)

    def is_family_of(self, other: "_Arch") -> bool:
        """Whether it has the features that `other` shares with the later GPUs of its major."""
        is_later = self.major == other.major and self.minor >= other.minor
        return is_later and bool(self.suffix or not other.suffix)

    @classmethod
    def from_string(cls, name: str) -> "_Arch":
        return cls[name]


_SUFFIXES = {80: "", 86: "", 87: "", 89: "", 90: "a"}
_SUFFIXES |= dict.fromkeys((100, 101, 103, 110, 120, 121), "af")
Arch = _Arch(  # type: ignore[call-arg]
    "Arch",
    {f"sm_{n}{s}": (*divmod(n, 10), s) for n, some in _SUFFIXES.items() for s in ("", *some)},
)


class BaseDSL:
    """Its one instance answers for the running trace, or else for the default target."""

    @classmethod
    def _get_dsl(cls) -> "BaseDSL":
        return cls()

    def get_arch_enum(self) -> _Arch:
        number = apply("target_sm")
        names = (f"sm_{number}{suffix}" for suffix in (*_SUFFIXES[number], ""))
        return Arch.from_string(next(name for name in names if apply("target_supports", name)))

    @property
    def envar(self) -> object:
        return _Settings(self.get_arch_enum().name)


class _Settings(NamedTuple):
    arch: str


# The release of CUDA whose PTX the compiler knows.
CUDA_VERSION = SimpleNamespace(major=13, minor=0)


def target_version(
    *,
    exact_version: str | None = None,
    min_version: str | None = None,
    max_version: str | None = None,
) -> bool:
    """Whether CUDA_VERSION is within the bounds that are given, such as "12.9"."""
    ours = [CUDA_VERSION.major, CUDA_VERSION.minor]
    low, high = (
        list(map(int, bound.split(".")[:2])) if bound else ours
        for bound in (exact_version or min_version, exact_version or max_version)
    )
    return low <= ours and ours[: len(high)] <= high
