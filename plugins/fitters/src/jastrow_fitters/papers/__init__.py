"""The analyses of the two papers."""
