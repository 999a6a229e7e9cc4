"""Measure social bias in language models by what their agents do."""
