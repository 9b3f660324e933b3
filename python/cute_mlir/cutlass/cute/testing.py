"""The same as cutlass.testing."""

from ..testing import *  # noqa: F403
