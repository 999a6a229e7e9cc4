"""Diagrams of graphs and scenarios."""
