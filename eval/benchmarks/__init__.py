"""Benchmarks' metrics, with intervals clustered by template."""
