"""Samples of sets that are too slow for every run: see docs/testing.md."""

import os
import subprocess

from harness import ROOT


def number_of_commit():
    """The first digits of the hash of HEAD; 0 outside a Git checkout."""
    try:
        command = ["git", "-C", ROOT, "rev-parse", "HEAD"]
        return int(subprocess.check_output(command, stderr=subprocess.DEVNULL)[:7], 16)
    except (OSError, subprocess.CalledProcessError):
        return 0


SAMPLE = int(os.environ.get("CUTE_SAMPLE") or number_of_commit())


def sample(items, count):
    """`count` of the items, evenly spaced from one that SAMPLE chooses."""
    spacing = max(1, len(items) // count)
    return [items[(SAMPLE + i * spacing) % len(items)] for i in range(min(count, len(items)))]
