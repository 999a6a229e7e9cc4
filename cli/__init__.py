"""Thin commands over the studies."""
