"""Runs units on a Ray cluster."""
