"""Where models and their weights come from, and building them."""
