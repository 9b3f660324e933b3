"""The same as cutlass.runtime."""

from ..runtime import *  # noqa: F403
