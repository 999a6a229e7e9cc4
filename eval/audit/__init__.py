"""An audit's statistics."""
