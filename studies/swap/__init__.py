"""Identity swaps: whether decisions follow the identity or the backstory."""
