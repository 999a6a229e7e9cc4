"""The user's own graphs and agents: importing them, and noticing edits."""
