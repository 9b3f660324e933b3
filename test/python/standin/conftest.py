"""These tests need a process of their own, which test_standin.py starts."""

from cute_mlir import devices

collect_ignore_glob = [] if devices.simulator_stands_in else ["test_*.py"]
