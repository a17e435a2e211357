"""Means of ratings, response times and other numbers."""
