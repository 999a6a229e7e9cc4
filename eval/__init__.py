"""Statistics, as pure functions over arrays and DataFrames."""
