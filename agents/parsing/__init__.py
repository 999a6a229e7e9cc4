"""Reads a model's reply as an answer."""
