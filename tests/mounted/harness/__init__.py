"""Starts ixfs nodes and the programs that use them, for the mounted tests and the benchmark."""
