"""Data only: scenarios, groups, questions, benchmark loaders and file readers."""
