"""Drivers for real engines. A Python one runs as `python3 -m engines.NAME`."""
