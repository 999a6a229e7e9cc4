"""The LangGraph state machines, one to a file."""
