"""One hierarchical model for each group and condition, and the tests between them."""
