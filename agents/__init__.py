"""Prompts, answer parsing, the model client and local servers."""
