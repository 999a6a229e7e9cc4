"""Reading users' YAML files and tables, and writing tables."""
