"""Finding the components that are installed."""
