"""Results as headings, paragraphs and tables."""
