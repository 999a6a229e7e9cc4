"""A run's units, calls and checkpoints, in SQLite or Postgres."""
