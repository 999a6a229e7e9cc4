"""Each kind of result as a typed model. `--json` is its dump; `studies` fills it and the rest of `report` shows it."""
