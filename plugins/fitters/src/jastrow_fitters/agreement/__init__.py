"""How alike observers answer."""
