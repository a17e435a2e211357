"""What a plugin implements: components, their options, networks and report blocks."""
