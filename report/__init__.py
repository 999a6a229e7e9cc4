"""Terminal tables, plots, the HTML report and the viewer. They take tables, not result objects."""
