"""Executes units' graphs, recording and replaying their calls."""
