"""A module for each kind of step. Its `plans` yields what the step must write, each once the one before is done."""
