"""The Python API: audit, bench and compare, and their results."""
