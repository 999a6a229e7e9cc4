"""The graphs that answer one question: Multi-Persona Thinking and its baselines."""
