"""Neural networks as observers."""
