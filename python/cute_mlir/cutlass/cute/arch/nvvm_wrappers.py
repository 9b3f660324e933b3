"""The same names, where some programs import them from."""

from . import *  # noqa: F403
