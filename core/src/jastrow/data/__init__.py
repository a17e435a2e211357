"""The four kinds of dataset: their schema, and how they are joined, stored and exported."""
