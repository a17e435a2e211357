"""Choices among several answers."""
