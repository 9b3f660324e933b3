"""Helps to link the object files of `export_to_c`."""
