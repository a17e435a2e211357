"""Reads a study, plans each of its steps, and runs the plans."""
