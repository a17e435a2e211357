"""The chance that `groups` finds an effect."""
